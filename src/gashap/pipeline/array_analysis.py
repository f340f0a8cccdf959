"""GASHAP on maps in memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from gashap.cohort.array_cohort import split_labeled_scans
from gashap.config.resolution import resolve_settings
from gashap.errors import GashapError
from gashap.features.covariates import get_covariate_column
from gashap.pipeline.in_memory_study import InMemoryStudy
from gashap.pipeline.stages.evaluate import describe_regions, evaluate_test_set
from gashap.pipeline.stages.verdict import summarize_verdict
from gashap.spatial.atlas_loading import load_atlas
from gashap.spatial.grid import GRID_SHAPE, SPACE
from gashap.spatial.template import build_grid_image

# The sections of the settings that apply without files.
SUPPORTED_SETTINGS = (
    *("preset", "features", "seed", "memory_mb", "split", "atlas", "training"),
    *("attribution", "chromosomes", "search", "stability", "evaluation"),
)


@dataclass(frozen=True)
class RegionResult:
    """The result of `find_regions`.

    Attributes
    ----------
    regions
        The columns of regions.tsv.
    metrics
        As in metrics.json: the verdict, the covariates, `informative`, `cross_validation`, `test`, `search`.
    mask
        The union of the regions.
    """

    regions: pd.DataFrame
    metrics: dict[str, Any]
    mask: nib.Nifti1Image


def find_regions(
    maps: Sequence[np.ndarray] | np.ndarray,
    labels: ArrayLike,
    subjects: ArrayLike | None = None,
    covariates: pd.DataFrame | None = None,
    **settings: Any,
) -> RegionResult:
    """Train, explain, search and evaluate, without quality control and without writing a file.

    Parameters
    ----------
    maps
        Each scan's map on the MNI152NLin6Asym 2 mm grid in RAS order, with shape (91, 109, 91).
    labels
        Shape (scan): 1 for a case and 0 for a control.
    subjects
        Shape (scan): the subject of each scan. By default, each scan is a subject of its own.
    covariates
        A row for each scan. Every column is adjusted for, and one named `site` in scale too.
    **settings
        As in config/README.md, such as `search={"shortlist": 10}`. `features` is "precomputed" (modulated
        tissue maps, the default) or "intensity".

    Raises
    ------
    GashapError
        If an input or a setting is invalid, or the cohort is too small.
    """
    if unsupported := sorted(settings.keys() - SUPPORTED_SETTINGS):
        raise GashapError(
            f"find_regions takes the settings {', '.join(SUPPORTED_SETTINGS)}, not {unsupported[0]}."
        )
    table = pd.DataFrame(covariates).rename(columns=str).reset_index(drop=True)
    resolved = resolve_settings(
        {"cohort": "arrays", "features": "precomputed", "covariates": list(table)} | settings
    )
    if resolved.features == "morphometry" or resolved.evaluation.compare or resolved.evaluation.subtypes:
        raise GashapError("features=morphometry, evaluation.compare and evaluation.subtypes need run_study.")
    scans = split_labeled_scans(labels, subjects, resolved.split, resolved.seed)
    _check_maps(maps, len(scans))
    if covariates is not None:
        if len(table) != len(scans):
            raise GashapError(f"covariates has {len(table)} rows, but there are {len(scans)} labels.")
        scans = scans.join(table.rename(columns=get_covariate_column))
    indices = dict(zip(scans["scan"], range(len(scans)), strict=True))
    study = InMemoryStudy(
        resolved, scans, load_atlas(resolved.atlas), lambda scan: np.asarray(maps[indices[scan]], np.float32)
    )
    with threadpool_limits(1):  # the matrix products are too small to gain from threads
        return _collect_result(study)


def _collect_result(study: InMemoryStudy) -> RegionResult:
    tables = describe_regions(study, study.problem if study.is_informative() else None)
    test_scores = evaluate_test_set(study)[0]
    metrics = {
        **summarize_verdict(study, test_scores["confirmation"]),
        "informative": study.is_informative(),
        "cross_validation": study.get_cross_validation(),
        "test": test_scores,
        "search": study.get_selection(),
    }
    mask = study.masks.build_grid_mask(study.masks.import_genes(study.get_selection()["genes"]))
    return RegionResult(
        tables.list_selected_regions().reset_index(drop=True), metrics, build_grid_image(mask)
    )


def _check_maps(maps: Sequence[np.ndarray] | np.ndarray, label_count: int) -> None:
    if len(maps) != label_count:
        raise GashapError(f"There are {len(maps)} maps, but {label_count} labels.")
    for index, image in enumerate(maps):
        if np.shape(image) != GRID_SHAPE:
            raise GashapError(
                f"maps[{index}] has shape {np.shape(image)}; the {SPACE} grid has {GRID_SHAPE}."
            )
        if not np.isfinite(image).all():
            raise GashapError(f"maps[{index}] has NaN or infinite values.")
