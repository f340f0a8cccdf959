"""The workflow and `predict` on generated maps of cases who are older than their controls, at two sites."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from workflow_runs import read_metrics, read_tsv, run_snakemake

from gashap.api import load_builtin_atlas, open_study, predict
from gashap.spatial.template import load_brain_mask, write_grid_image

COUNT = 60
CONFIG = {
    "cohort": "cohort.tsv",
    "features": "precomputed",
    "covariates": ["education"],
    "split": {"folds": 3, "test_share": 0.25},
    "stability": {"searches": 4, "jobs": 1},
    "evaluation": {"random_masks": 2},
}


def write_cohort(directory):
    atlas, rng, labels = load_builtin_atlas("whole-brain"), np.random.default_rng(0), np.arange(COUNT) % 2
    sheet = pd.DataFrame(
        {"subject": [f"s{index}" for index in range(COUNT)], "group": np.where(labels, "AD", "CN")}
    )
    sheet["age"], sheet["education"] = rng.normal(60 + 6 * labels, 8).round(1), rng.integers(8, 20, COUNT)
    sheet["site"] = np.where(rng.random(COUNT) < 0.4 + 0.2 * labels, "A", "B")
    tissue = rng.normal(0.6, 0.02, (COUNT, max(atlas.ids) + 1))
    tissue[:, atlas.get_region_id("Left Hippocampus")] -= 0.15 * labels
    tissue[:, atlas.get_region_id("Right Thalamus")] -= 0.01 * (sheet["age"] - 60)
    tissue[:, atlas.get_region_id("Left Putamen")] += 0.2 * (sheet["site"] == "A")
    sheet["path"] = sheet["subject"] + ".nii.gz"
    for path, values in zip(sheet["path"], tissue.astype(np.float32), strict=True):
        write_grid_image(directory / path, values[atlas.labels] * load_brain_mask())
    sheet.to_csv(directory / "cohort.tsv", sep="\t", index=False)
    return sheet


@pytest.mark.slow
def test_workflow_lists_only_diseased_region_and_predicts_with_covariates(tmp_path):
    sheet = write_cohort(tmp_path)
    output = run_snakemake(tmp_path, base_config=CONFIG)
    study = open_study(tmp_path / "results")
    assert (study.verdict, study.regions["name"].tolist()) == ("confirmed", ["Left Hippocampus"])
    assert read_metrics(tmp_path)["adjusted_covariates"] == ["age", "site", "education"]
    assert "Verdict: confirmed" in output
    statistics = read_tsv(study.folder / "regional_statistics.tsv")
    assert statistics.query("q_value < 0.01")["name"].tolist() == ["Left Hippocampus"]

    expected = read_tsv(study.folder / "evaluation/test_logits.tsv").iloc[0]
    new = sheet[sheet["subject"] == expected["subject"]]
    pd.concat([new, new.assign(subject="other", age=None, site="C")]).to_csv(
        tmp_path / "new.csv", index=False
    )
    table = predict(study.folder, [tmp_path / "new.csv"], tmp_path / "predictions").set_index("subject")
    known, other = table.loc[expected["subject"]], table.loc["other"]
    assert logit(known["probability"]) == pytest.approx(expected["full"], abs=1e-3)
    assert (known["missing_covariates"], other["missing_covariates"]) == ("", "age; site")
    assert known["probability_min"] == known["probability"] == known["probability_max"]
    assert other["probability_min"] < other["probability"] < other["probability_max"]
