"""From a heatmap to a score for each region."""

import numpy as np

from gashap.spatial.region_masks import RegionMasks


def score_region(values: np.ndarray, kind: str) -> float:
    """Score a heatmap's `values` inside one region.

    The `kind` "strength" is the mean of their positive parts. "evenness" (Eq. 4) divides by their maximum.
    """
    if not (values > 0).any():
        return 0.0
    strength = np.maximum(values, 0).mean(dtype=float)
    return float(strength / values.max() if kind == "evenness" else strength)


def score_regions(heatmap: np.ndarray, masks: RegionMasks, kind: str) -> np.ndarray:
    """`score_region` for each region of `heatmap`, a volume in the window."""
    values = heatmap.ravel()
    return np.array([score_region(values[masks.get_voxels(region)], kind) for region in range(len(masks))])
