"""`find_regions`, the analysis of maps in memory."""

import re

import numpy as np
import pandas as pd
import pytest
from workflow_runs import SNAKEFILE

from gashap.api import find_regions, load_builtin_atlas
from gashap.errors import GashapError
from gashap.spatial.grid import GRID_SHAPE

ZERO_MAP = np.zeros(GRID_SHAPE, np.float32)
VALID_ARGUMENTS = {"maps": [ZERO_MAP] * 40, "labels": np.arange(40) % 2}


def test_documented_example_finds_atrophy_and_writes_no_file(tmp_path, monkeypatch):
    section = (SNAKEFILE.parent / "docs/outputs.md").read_text().split("# From arrays")[1]
    monkeypatch.chdir(tmp_path)
    variables = {}
    exec(re.search(r"```python\n(.+?)```", section, re.DOTALL)[1], variables)

    result, atlas = variables["result"], variables["atlas"]
    (region,) = result.regions.itertuples()
    assert region.name == "Left Hippocampus"
    assert region.volume_change_percent == pytest.approx(-15, abs=2)
    assert result.metrics.keys() > {"informative", "cross_validation", "test", "search"}
    assert np.bincount(atlas.labels[result.mask.get_fdata() > 0]).argmax() == region.id
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"maps": [ZERO_MAP] * 39}, "There are 39 maps, but 40 labels"),
        ({"maps": [ZERO_MAP] * 39 + [ZERO_MAP[1:]]}, "maps[39] has shape (90, 109, 91)"),
        ({"maps": [ZERO_MAP, ZERO_MAP + np.nan] * 20}, "maps[1] has NaN or infinite values"),
        ({"labels": np.arange(40) % 3}, "1 for a case and 0 for a control"),
        ({"labels": np.ones(40)}, "1 for a case and 0 for a control"),
        ({"subjects": np.arange(39)}, "subjects must have a value for each of the 40 labels"),
        ({"subjects": np.arange(40) // 2}, "The subject 0 has the label 0 in one scan and 1 in another"),
        ({"maps": [ZERO_MAP] * 4, "labels": [0, 1, 0, 1]}, "The cohort is too small"),
        ({"outdir": "results"}, "not outdir"),
        ({"search": {"shortlst": 3}}, "Unknown setting 'search.shortlst'"),
        ({"features": "morphometry"}, "need run_study"),
        ({"evaluation": {"subtypes": 2}}, "need run_study"),
        ({"split": {"sites": "stratify"}}, "need a cohort with a `site` column"),
    ],
)
def test_find_regions_rejects_invalid_arguments(changes, message):
    with pytest.raises(GashapError, match=re.escape(message)):
        find_regions(**VALID_ARGUMENTS | changes)


def test_find_regions_adjusts_for_covariates_and_reports_inseparable_one():
    atlas, rng, labels = load_builtin_atlas("whole-brain"), np.random.default_rng(0), np.arange(40) % 2
    tissue = rng.normal(0.6, 0.02, (40, max(atlas.ids) + 1)).astype(np.float32)
    covariates = pd.DataFrame({"Age": rng.normal(60 + 12 * labels, 8), "dose": labels})
    tissue[:, atlas.get_region_id("Left Hippocampus")] -= 0.01 * (covariates["Age"] - 60)
    metrics = find_regions(tissue[:, atlas.labels], labels, covariates=covariates).metrics
    assert metrics["verdict"] == "no_difference"
    assert (metrics["adjusted_covariates"], metrics["inseparable_covariates"]) == (["age"], ["dose"])
