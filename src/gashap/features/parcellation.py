"""The parcels over which a map is averaged: regions, and the halves and quarters of large ones."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import sparse

from gashap.spatial.atlas import Atlas, load_builtin_atlas
from gashap.spatial.grid import GRID_SHAPE, VOXEL_ML
from gashap.spatial.template import load_brain_mask
from gashap.spatial.zones import dilate_mask, get_lateral_ventricle_mask

MIN_EXTRA_REGION_VOXELS = 50
MIN_HOMOLOGUE_DICE = 0.25
MIN_SPLIT_ML = 12
MAX_DEPTH = 2
VENTRICLE_MARGIN_VOXELS = 2
MIN_PERIVENTRICULAR_FRACTION = 0.25


@dataclass(frozen=True)
class Parcellation:
    """Nested parcels. Level 0 holds whole regions, and each further level bisects the large parcels above it.

    Attributes
    ----------
    levels
        Shape (level, x, y, z): 1 + the index of each voxel's parcel at that level, or 0.
    roots
        For each parcel, the index of the whole region's parcel. Those come first, in the atlas's order.
    homologues
        For each parcel, the index of its mirror image in the other hemisphere, or its own if it has none.
    """

    levels: np.ndarray
    roots: np.ndarray
    homologues: np.ndarray

    @cached_property
    def is_periventricular(self) -> np.ndarray:
        """Whether much of each parcel lies in or beside the lateral ventricles."""
        zone = dilate_mask(get_lateral_ventricle_mask(), VENTRICLE_MARGIN_VOXELS)
        return np.asarray(self.compute_means(zone)[:, 0] >= MIN_PERIVENTRICULAR_FRACTION)

    @cached_property
    def averaging_matrix(self) -> sparse.csr_array:
        """Shape (parcel, voxel of the flattened grid). A row sums to 1, or to 0 if the parcel is empty."""
        flat = self.levels.reshape(len(self.levels), -1)
        level, voxel = np.nonzero(flat)
        parcel = flat[level, voxel].astype(int) - 1
        return sparse.csr_array(
            (1 / np.bincount(parcel)[parcel], (parcel, voxel)), (len(self.roots), flat.shape[1])
        )

    def compute_means(self, image: np.ndarray) -> np.ndarray:
        """The means (parcel, channel) of `image`, a volume on the grid with or without channels."""
        return np.asarray(self.averaging_matrix @ image.reshape(np.prod(GRID_SHAPE), -1))

    def distribute_sums(self, sums: np.ndarray) -> np.ndarray:
        """A volume on the grid in which each parcel's entry of `sums` is spread evenly over its voxels."""
        return np.asarray(sums @ self.averaging_matrix).reshape(GRID_SHAPE)


def build_parcellation(atlas: Atlas) -> Parcellation:
    """Where `atlas` has no region, those of the whole-brain atlas serve, so that a change there is seen."""
    extra = load_builtin_atlas("whole-brain").compute_index_image() * (atlas.labels == 0) * load_brain_mask()
    extra *= (np.bincount(extra.ravel()) >= MIN_EXTRA_REGION_VOXELS)[extra]
    extra = np.unique(extra, return_inverse=True)[1].reshape(GRID_SHAPE)
    levels = np.zeros((MAX_DEPTH + 1, *GRID_SHAPE), np.uint16)
    levels[0] = np.where(extra > 0, extra + len(atlas), atlas.compute_index_image() * load_brain_mask())
    roots = list(range(len(atlas) + extra.max()))
    homologues = _match_homologues(levels[0], len(roots)).tolist()

    for upper, lower in pairwise(levels):
        volumes_ml = VOXEL_ML * np.bincount(upper.ravel(), minlength=len(roots) + 1)[1:]
        for parcel in np.flatnonzero(volumes_ml).tolist():
            pair = sorted({parcel, homologues[parcel]})
            if parcel != pair[0] or volumes_ml[pair].mean() < MIN_SPLIT_ML:
                continue
            voxels = [np.argwhere(upper == member + 1) for member in pair]
            halves = _bisect_voxels(voxels)
            for side in (True, False):
                homologues += range(len(roots), len(roots) + len(pair))[::-1]
                for member, points, is_upper in zip(pair, voxels, halves, strict=True):
                    roots.append(roots[member])
                    lower[tuple(points[is_upper == side].T)] = len(roots)
    return Parcellation(levels, np.array(roots), np.array(homologues))


def _match_homologues(labels: np.ndarray, count: int) -> np.ndarray:
    """Two regions are homologues if each is the best match of the other's mirror image."""
    sizes = np.bincount(labels.ravel(), minlength=count + 1)
    overlaps = sparse.coo_array(
        (np.ones(labels.size), (labels.ravel(), labels[::-1].ravel())), (count + 1, count + 1)
    ).toarray()
    dice = (2 * overlaps / np.maximum(np.add.outer(sizes, sizes), 1))[1:, 1:]
    best, indices = dice.argmax(axis=1), np.arange(count)
    return np.where((best[best] == indices) & (dice.max(axis=1) >= MIN_HOMOLOGUE_DICE), best, indices)


def _bisect_voxels(voxels: list[np.ndarray]) -> list[np.ndarray]:
    """Split one parcel, or two homologues alike, at the median of the longest principal axis."""
    mirrored = [points * [sign, 1, 1] for points, sign in zip(voxels, (1, -1), strict=False)]
    axis = np.linalg.eigh(sum(np.cov(points.T, bias=True) for points in mirrored))[1][:, -1].round(3)
    positions = [(points @ axis).round(6) for points in mirrored]
    return [position > np.median(position) for position in positions]
