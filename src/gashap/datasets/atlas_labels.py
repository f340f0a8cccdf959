"""The whole-brain atlas as a segmentation, for a scan that has none of its own."""

import numpy as np

from gashap.datasets.fluid import estimate_fluid_mask
from gashap.io.images import Volume
from gashap.preprocessing.regional_volumes import RegionalVolumes
from gashap.spatial.atlas import Atlas, load_builtin_atlas
from gashap.spatial.template import load_brain_mask

OTHER_TISSUE_LABEL = 255


def load_simulation_atlas() -> Atlas:
    """Load the atlas that defines the regions of simulated changes."""
    return load_builtin_atlas("whole-brain")


def build_template_labels() -> np.ndarray:
    """Build uint8 labels on the grid: the atlas's IDs, and `OTHER_TISSUE_LABEL` elsewhere in the brain."""
    labels = load_simulation_atlas().labels
    return np.where(labels > 0, labels, OTHER_TISSUE_LABEL * load_brain_mask()).astype(np.uint8)


def find_ventricle_labels() -> list[int]:
    """Return the IDs of the atlas's CSF regions."""
    atlas = load_simulation_atlas()
    return list(np.compress(RegionalVolumes(atlas.labels, atlas.ids).is_fluid, atlas.ids).tolist())


def remove_sulcal_fluid(labels: np.ndarray, scan: Volume) -> np.ndarray:
    """Return the atlas's `labels`, which have the shape of `scan`, with 0 where a tissue label covers CSF."""
    is_sulcal = estimate_fluid_mask(scan, labels > 0) & ~np.isin(labels, find_ventricle_labels())
    return np.where(is_sulcal, 0, labels)
