"""Selection problems on an atlas of cubes, in which a mask's logit is the sum of its regions' terms."""

from functools import cache

import numpy as np
import pandas as pd

from gashap.selection.problem import SelectionProblem
from gashap.spatial.atlas import Atlas
from gashap.spatial.grid import GRID_SHAPE
from gashap.spatial.region_masks import RegionMasks
from gashap.spatial.window import Window
from gashap.tasks.binary import BinaryTask

REGION_IDS = (10, 20, 30, 40, 50, 60)
REGION_COUNT = len(REGION_IDS)
CUBE_VOXEL_COUNT = 27


@cache
def build_cube_masks():
    """The regions A to F. Region i is the cube of side 3 around the voxel (2 + 5 * i, 2, 2)."""
    labels = np.zeros(GRID_SHAPE, np.uint8)
    for index, region_id in enumerate(REGION_IDS):
        labels[5 * index + 1 : 5 * index + 4, 1:4, 1:4] = region_id
    return RegionMasks(Atlas(labels, REGION_IDS, tuple("ABCDEF")), Window((0, 0, 0), (32, 8, 8)))


def build_linear_problem(region_logits, labels, networks=0, is_regional=False, masks=None):
    """A problem with one scan for each subject, whose surrogate is exact.

    Parameters
    ----------
    region_logits
        Shape (scan, region): what each region adds to the logit, under any nonzero gene.
    masks
        By default, `build_cube_masks()`.
    """

    def compute_logits(population):
        return (population > 0) @ region_logits.T

    scans = pd.DataFrame({"subject": range(len(labels)), "label": labels, "network": networks})
    full_logits, masks = region_logits.sum(axis=1), masks or build_cube_masks()
    return SelectionProblem(
        BinaryTask(), scans, full_logits, masks, compute_logits, compute_logits, is_regional
    )
