"""From a chromosome to a mask. A chromosome holds one gene for each region of the atlas."""

from collections.abc import Mapping
from enum import IntEnum

import numpy as np
from scipy import ndimage

from gashap.spatial.atlas import Atlas
from gashap.spatial.grid import VOXEL_ML
from gashap.spatial.window import Window


class Gene(IntEnum):
    """How a region enters a mask."""

    OMIT = 0
    ERODE = 1
    KEEP = 2
    DILATE = 3


class RegionMasks:
    """Every region of `atlas` eroded, unchanged and dilated (by the 6-neighbor element), within `window`.

    A region is given by its index in `atlas.ids`. Masks and heatmaps have the shape of the window.

    Attributes
    ----------
    volumes_ml
        Shape (region, gene).
    """

    def __init__(self, atlas: Atlas, window: Window) -> None:
        self.atlas, self.window = atlas, window
        self._voxels: list[list[np.ndarray]] = []
        index_image = atlas.compute_index_image()
        flat_indices = np.full(index_image.shape, -1)
        in_window = flat_indices[window.get_slices()]
        in_window[...] = np.arange(np.prod(window.shape)).reshape(window.shape)[
            tuple(map(slice, in_window.shape))
        ]
        for number, bounds in enumerate(ndimage.find_objects(index_image, len(atlas)), start=1):
            box = tuple(slice(max(side.start - 1, 0), side.stop + 1) for side in bounds)
            region, indices = index_image[box] == number, flat_indices[box]
            masks = (
                np.zeros_like(region),
                ndimage.binary_erosion(region),
                region,
                ndimage.binary_dilation(region),
            )
            self._voxels.append([indices[mask & (indices >= 0)] for mask in masks])
        self.volumes_ml = VOXEL_ML * np.array([list(map(len, by_gene)) for by_gene in self._voxels])

    def __len__(self) -> int:
        return len(self._voxels)

    def get_voxels(self, region: int, gene: int = Gene.KEEP) -> np.ndarray:
        """The indices of the region's voxels in the flattened window."""
        return self._voxels[region][gene]

    def sum_by_region(self, heatmap: np.ndarray) -> np.ndarray:
        """The sum of `heatmap` over each region."""
        return np.array([heatmap.ravel()[by_gene[Gene.KEEP]].sum(dtype=float) for by_gene in self._voxels])

    def build_mask(self, chromosome: np.ndarray) -> np.ndarray:
        """The boolean union of the regions of `chromosome` (region), each as its gene specifies."""
        mask = np.zeros(self.window.shape, bool)
        for region in np.flatnonzero(chromosome).tolist():
            mask.ravel()[self.get_voxels(region, chromosome[region])] = True
        return mask

    def build_grid_mask(self, chromosome: np.ndarray) -> np.ndarray:
        """As `build_mask`, but as uint8 on the whole grid."""
        return self.window.embed_volume(self.build_mask(chromosome).astype(np.uint8))

    def export_genes(self, chromosome: np.ndarray) -> dict[str, int]:
        """The stored form of `chromosome`: each nonzero gene, by the ID of its region."""
        return {str(self.atlas.ids[region]): int(chromosome[region]) for region in np.flatnonzero(chromosome)}

    def import_genes(self, genes: Mapping[str, int]) -> np.ndarray:
        """Invert `export_genes`."""
        return np.array([genes.get(str(id_), 0) for id_ in self.atlas.ids], np.uint8)
