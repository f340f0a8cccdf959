"""`preset=paper` through the whole workflow."""

import nibabel as nib
import pytest
from workflow_runs import CASE_GROUP, CONTROL_GROUP, read_metrics, read_tsv, run_snakemake, write_cohort

from gashap.api import open_study
from gashap.io.storage import read_json
from gashap.pipeline.stored_metrics import open_finished_study

LESION_REGION = "Left Lateral Occipital Cortex, superior division"
CONFIG = {
    "preset": "paper",
    "cohort": "cohort.tsv",
    "case": CASE_GROUP,
    "control": CONTROL_GROUP,
    "preprocessor": "builtin",
    "preprocessing": {"registered": True},
    # The remaining settings only shorten the run.
    "training": {"hidden_units": 32, "epochs": 8, "dense_rate": 0.02},
    "attribution": {"background": 1},
    "search": {"population": 40},
    "evaluation": {"random_masks": 2},
}


@pytest.fixture(scope="module", name="directory")
def create_finished_study(tmp_path_factory):
    directory = tmp_path_factory.mktemp("paper_study")
    # A hyperintense lesion passes max pooling under input dropout, so a few epochs suffice.
    write_cohort(directory, darkening={LESION_REGION: -3})
    run_snakemake(directory, base_config=CONFIG)
    return directory


@pytest.mark.slow
def test_paper_preset_explains_single_network_on_centered_window(directory):
    study, metrics = open_finished_study(directory / "results")
    assert metrics["informative"]
    assert metrics["test"]["full"]["auc"] == 1
    assert (study.network_names, len(study.masks)) == (["single"], 96)
    assert study.get_window().shape == (80, 80, 80)
    assert set(study.explained_scans["partition"]) == {"train"}
    assert len(list(directory.glob("results/sub-*/anat/*shap*"))) == metrics["scans"]["train"]
    mean_heatmap = nib.load(study.layout.mean_heatmap).get_fdata()
    atlas = study.get_atlas()
    assert atlas.labels.flat[mean_heatmap.argmax()] == atlas.get_region_id(LESION_REGION)


@pytest.mark.slow
def test_paper_preset_intersects_experiments_that_maximize_equation_5(directory):
    results = directory / "results"
    first, second = (read_json(results / f"search/experiment-{number}/best.json") for number in (1, 2))
    for best in (first, second):
        assert best["fitness"] == pytest.approx(0.025 * best["accuracy"] + 0.975 / len(best["genes"]))
    assert set(read_tsv(results / "search/experiment-1/history.tsv")["scored_by"]) == {"networks"}
    selection = read_metrics(directory)["search"]
    assert selection["genes"] == selection["intersection"]
    assert selection["genes"].keys() == first["genes"].keys() & second["genes"].keys() != set()
    regions = open_study(results).regions
    assert set(regions["id"].astype(str)) == selection["genes"].keys()
    assert regions["name"][0] == LESION_REGION
    report = (results / "report.html").read_text()
    for text in ("preset paper", "roulette selection", "accuracy + 0.975 / regions", "One more network"):
        assert text in report
