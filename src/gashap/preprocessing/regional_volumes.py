"""Absolute volumes of atlas regions, from a scan's stored maps. This module does not import Numba."""

from collections.abc import Sequence

import numpy as np

from gashap.spatial.atlas import load_builtin_atlas
from gashap.spatial.grid import GRID_SHAPE, VOXEL_ML
from gashap.spatial.template import load_brain_mask, load_template

# In the template, ventricles have median intensities up to about 4100, and grey matter regions from 4900.
FLUID_REGION_LEVEL = 4500
# IDs in the whole-brain atlas. The putamen, pallidum and thalamus are nearly as bright as white matter.
GREY_MATTER_IDS = (*range(1, 101), *range(105, 109), 118, 126)


class RegionalVolumes:
    """Measures the regions of one label image in any number of scans.

    Only voxels in the template's brain mask count. A region that has none has a volume of 0.

    Parameters
    ----------
    labels
        Integer region IDs on the grid (x, y, z).
    ids
        The k regions to measure, in the order of every result.

    Attributes
    ----------
    is_fluid
        Whether the template's median intensity in each region (k) is that of fluid.
    is_grey
        Whether each region (k) lies mostly in cortex, hippocampus, amygdala, caudate or accumbens.
    """

    def __init__(self, labels: np.ndarray, ids: Sequence[int]) -> None:
        _check_shape("labels", labels)
        self._unique_ids, self._order = np.unique(ids, return_inverse=True)
        in_regions = load_brain_mask() & np.isin(labels, self._unique_ids)
        self._indices = np.nonzero(in_regions)
        self._regions = np.searchsorted(self._unique_ids, labels[in_regions])
        is_dark = load_template()[in_regions] < FLUID_REGION_LEVEL
        self.is_fluid = self._sum_by_region(np.where(is_dark, 1, -1)) > 0
        in_grey_matter = np.isin(load_builtin_atlas("whole-brain").labels[in_regions], GREY_MATTER_IDS)
        self.is_grey = ~self.is_fluid & (self._sum_by_region(np.where(in_grey_matter, 1, -1)) > 0)

    def integrate_map(self, modulated: np.ndarray) -> np.ndarray:
        """Return the volume in mL (k) of one modulated map (x, y, z) in each region."""
        _check_shape("modulated", modulated)
        return VOXEL_ML * self._sum_by_region(modulated[self._indices])

    def compute_volumes(
        self, grey_matter: np.ndarray, white_matter: np.ndarray, fluid: np.ndarray
    ) -> np.ndarray:
        """Compute each region's volume of the tissue class that it consists of.

        Parameters
        ----------
        grey_matter, white_matter, fluid
            The modulated maps (x, y, z) of a `Morphometry`.

        Returns
        -------
        The mL (k) of fluid or grey matter in a region of that class, and of all tissue in any other.
        """
        tissue = self.integrate_map(grey_matter) + ~self.is_grey * self.integrate_map(white_matter)
        return np.where(self.is_fluid, self.integrate_map(fluid), tissue)

    def _sum_by_region(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self._regions, values, len(self._unique_ids))[self._order]


def _check_shape(name: str, volume: np.ndarray) -> None:
    if volume.shape != GRID_SHAPE:
        raise ValueError(f"{name} has shape {volume.shape}; expected the template's grid, {GRID_SHAPE}")
