"""An atlas: named regions on the MNI grid."""

import csv
from dataclasses import dataclass
from functools import cache

import numpy as np

from gashap.errors import GashapError, suggest_choices
from gashap.spatial.template import DATA_DIR, read_grid_image

BUILTIN_ATLASES = ("harvard-oxford", "harvard-oxford-cortical", "whole-brain")


@dataclass(frozen=True)
class Atlas:
    """Named regions on the grid.

    Attributes
    ----------
    labels
        Integers of `GRID_SHAPE`: the ID of each voxel's region, or 0.
    ids, names
        One for each region, in ascending order of ID. Genes follow this order.
    """

    labels: np.ndarray
    ids: tuple[int, ...]
    names: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.ids)

    def get_region_id(self, name: str) -> int:
        """Return the ID of the region `name`, or raise a GashapError that suggests similar names."""
        if name not in self.names:
            raise GashapError(f"The atlas has no region {name!r}. {suggest_choices(name, self.names)}")
        return self.ids[self.names.index(name)]

    def compute_index_image(self) -> np.ndarray:
        """Return `labels` with each ID replaced by 1 + its index in `ids`."""
        return np.searchsorted(self.ids, self.labels, side="right")


def load_harvard_oxford(name: str = "harvard-oxford") -> Atlas:
    """Load the 96 cortical regions and, unless `name` ends in -cortical, 16 subcortical regions.

    The cortical regions have the paper's IDs.
    """
    return load_builtin_atlas(name)


@cache
def load_builtin_atlas(name: str) -> Atlas:
    """Load the atlas `name`, one of `BUILTIN_ATLASES`."""
    table_name = name.removesuffix("-cortical")
    labels = read_grid_image(DATA_DIR / f"{name}.nii.gz")
    with (DATA_DIR / f"{table_name}.tsv").open(encoding="utf-8") as table:
        rows = list(csv.DictReader(table, delimiter="\t"))[: labels.max()]
    return Atlas(labels, tuple(int(row["id"]) for row in rows), tuple(row["name"] for row in rows))
