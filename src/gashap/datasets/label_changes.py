"""Changes of volume and intensity in the labelled structures of a raw scan."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gashap.datasets.atrophy import AtrophyResult, AtrophySimulationError, simulate_atrophy
from gashap.datasets.fluid import estimate_fluid_mask
from gashap.io.images import Volume


class LabelChange(NamedTuple):
    """A relative change, such as -0.2, of one label's `quantity`: "volume" or "intensity".

    With `is_partial`, only the label's superior half changes.
    """

    label: int
    quantity: str
    change: float
    is_partial: bool = False


def simulate_label_changes(
    scan: Volume,
    labels: np.ndarray,
    fluid_labels: Collection[int],
    changes: Sequence[LabelChange],
    shift_voxels: ArrayLike = (0.0, 0.0, 0.0),
) -> AtrophyResult:
    """Apply `changes` to `scan`, and shift it by `shift_voxels`.

    Parameters
    ----------
    scan
        A T1 scan with its axes in RAS order.
    labels
        Integers of the scan's shape, positive throughout the brain's tissue.
    fluid_labels
        The labels of CSF. Hypointense, unlabelled voxels at the brain's surface count as CSF too.

    Raises
    ------
    AtrophySimulationError
        If a label is absent, or its change cannot be reached.
    """
    change_maps = {quantity: np.zeros(labels.shape, np.float32) for quantity in ("volume", "intensity")}
    for label, quantity, change, is_partial in changes:
        mask = labels == label
        if not mask.any():
            raise AtrophySimulationError(f"the label image has no voxel of label {label}")
        if is_partial:
            mask &= np.arange(mask.shape[2]) >= np.median(np.nonzero(mask)[2])
        change_maps[quantity][mask] = change
    fluid_mask = np.isin(labels, list(fluid_labels))
    if change_maps["volume"].any():
        fluid_mask |= estimate_fluid_mask(scan, labels > 0) & (labels == 0)
    rescaled_scan = Volume(scan.voxels * (1 + change_maps["intensity"]), scan.affine)
    return simulate_atrophy(
        rescaled_scan, change_maps["volume"], (labels > 0) & ~fluid_mask, fluid_mask, shift_voxels
    )
