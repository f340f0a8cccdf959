"""The correspondence between a cohort's native labels and the atlas regions, by voxel overlap."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import ndimage

from gashap.datasets.atlas_labels import load_simulation_atlas
from gashap.errors import GashapError
from gashap.pipeline.validation.simulation import RawScan
from gashap.preprocessing.morphometry import compute_morphometry
from gashap.spatial.template import load_brain_mask

MIN_DICE = 0.4
MIN_COVERED_FRACTION = 1 / 3
MIN_FLUID_FRACTION = 0.35
MIN_LABELED_FRACTION = 0.7


def count_overlaps(raw: RawScan) -> pd.DataFrame:
    """Count the grid voxels in each pair of native label and atlas region.

    Returns
    -------
    A table indexed by `label` and `region`, with the count `voxels` and the sum of fluid fractions `fluid`.
    """
    scan, brain_mask = raw.read_voxels(), load_brain_mask()
    morphometry = compute_morphometry(scan, np.loadtxt(raw.matrix_path))
    indices = morphometry.warp.compute_scan_indices(scan, brain_mask)
    labels = ndimage.map_coordinates(raw.read_labels(scan), indices, order=0)
    if (labeled_fraction := np.mean(labels > 0)) < MIN_LABELED_FRACTION:
        raise GashapError(
            f"The label image {raw.label_path} covers {labeled_fraction:.0%} of the brain. It must label "
            "all grey and white matter. Without the column label_image, the atlas is warped to each scan."
        )
    voxel_table = pd.DataFrame(
        {
            "label": labels,
            "region": load_simulation_atlas().labels[brain_mask],
            "voxels": 1,
            "fluid": (morphometry.fluid / np.exp(morphometry.log_jacobian))[brain_mask],
        }
    )
    return voxel_table.groupby(["label", "region"]).sum()


@dataclass(frozen=True)
class Correspondence:
    """The mean overlap of native labels and atlas regions.

    Attributes
    ----------
    overlaps
        The mean voxel count of each native label (row) in each region (column). ID 0 is the background.
    fluid_labels
        The labels whose fluid fraction is at least `MIN_FLUID_FRACTION`.
    """

    overlaps: pd.DataFrame
    fluid_labels: tuple[int, ...]

    @classmethod
    def from_counts(cls, counts: Sequence[pd.DataFrame]) -> "Correspondence":
        """Average the `count_overlaps` tables of several scans."""
        total_counts = pd.concat(counts).groupby(["label", "region"]).sum()
        label_counts = total_counts.groupby("label").sum().drop(0, errors="ignore")
        is_fluid = label_counts["fluid"] >= MIN_FLUID_FRACTION * label_counts["voxels"]
        overlaps = total_counts["voxels"].unstack(fill_value=0) / len(counts)
        return cls(overlaps, tuple(label_counts.index[is_fluid].tolist()))

    def match_labels(self) -> dict[int, int]:
        """Map each region to the label with the highest Dice coefficient, if it reaches `MIN_DICE`."""
        size_sums = np.add.outer(self.overlaps.sum(axis=1).to_numpy(), self.overlaps.sum(axis=0).to_numpy())
        dice = (2 * self.overlaps / size_sums).drop(index=0, columns=0, errors="ignore")
        return {int(region): int(dice[region].idxmax()) for region in dice if dice[region].max() >= MIN_DICE}

    def find_covered_regions(self, label: int) -> set[int]:
        """Return the regions that have at least `MIN_COVERED_FRACTION` of their voxels in `label`."""
        fractions = self.overlaps.loc[label] / self.overlaps.sum(axis=0)
        return set(fractions.index[fractions >= MIN_COVERED_FRACTION].tolist()) - {0}
