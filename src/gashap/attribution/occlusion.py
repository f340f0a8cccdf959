"""Attribution by removing one region at a time."""

import numpy as np

from gashap.backends.base import MaskScorer
from gashap.spatial.region_masks import RegionMasks
from gashap.utils.progress import log_progress


def compute_occlusion_scores(
    score_mask: MaskScorer, masks: RegionMasks, full_logits: np.ndarray
) -> np.ndarray:
    """The decrease (scan, region) of `full_logits` (scan) without each region, divided by its voxel count."""
    decreases = []
    for region in log_progress(range(len(masks)), "occluded regions"):
        mask, voxels = np.ones(masks.window.shape, bool), masks.get_voxels(region)
        mask.ravel()[voxels] = False
        decreases.append((full_logits - score_mask(mask)) / max(len(voxels), 1))
    return np.transpose(decreases)
