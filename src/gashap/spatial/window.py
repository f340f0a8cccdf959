"""The box of the MNI grid that a network reads."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gashap.spatial.atlas import Atlas
from gashap.spatial.grid import GRID_SHAPE
from gashap.spatial.template import load_brain_mask

PAPER_SIDE = 80
SIDE_MULTIPLE = 8  # three poolings halve each side


class Window(NamedTuple):
    """A box by its first voxel and its size, in voxels. It may extend past the end of the grid."""

    start: tuple[int, ...]
    shape: tuple[int, ...]

    @classmethod
    def from_rows(cls, rows: Sequence[Sequence[int]] | np.ndarray) -> "Window":
        """The window that was stored as the two rows `start` and `shape`."""
        return cls(*map(tuple, np.asarray(rows).tolist()))

    def crop_volume(self, volume: np.ndarray) -> np.ndarray:
        """The window's part of a `volume` on the grid, padded with zeros. An axis of channels is kept."""
        part = np.ascontiguousarray(volume[self.get_slices()])  # NIfTI's order is the reverse of the kernels'
        shape = (*self.shape, *part.shape[3:])
        return np.pad(part, [(0, side - size) for side, size in zip(shape, part.shape, strict=True)])

    def embed_volume(self, voxels: np.ndarray) -> np.ndarray:
        """A volume on the grid that holds `voxels` in the window, and zeros elsewhere."""
        volume = np.zeros(GRID_SHAPE, voxels.dtype)
        part = volume[self.get_slices()]
        part[...] = voxels[tuple(slice(side) for side in part.shape)]
        return volume

    def get_slices(self) -> tuple[slice, ...]:
        """The index of the window in a volume on the grid."""
        return tuple(slice(start, start + side) for start, side in zip(self.start, self.shape, strict=True))


def select_window(kind: str, atlas: Atlas) -> Window:
    """`centred` is the paper's cube; `fitted` is the smallest box that holds the brain and every region."""
    if kind == "centred":
        return center_window(load_brain_mask(), [PAPER_SIDE] * 3)
    mask = load_brain_mask() | (atlas.labels > 0)
    sides = np.ptp(np.argwhere(mask), axis=0) + 1
    return center_window(mask, (sides + -sides % SIDE_MULTIPLE).tolist())


def center_window(mask: np.ndarray, shape: Sequence[int]) -> Window:
    """A window of `shape` centered on the bounding box of `mask`, and shifted to start inside the grid."""
    indices = np.argwhere(mask)
    start = (indices.min(axis=0) + indices.max(axis=0) + 1 - shape) // 2
    return Window(tuple(np.minimum(start, np.subtract(GRID_SHAPE, shape)).clip(0).tolist()), tuple(shape))
