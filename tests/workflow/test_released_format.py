"""A study stored by version 0.4.0, whose code is taken from the repository's history."""

import io
import shutil
import subprocess
import sys
import tarfile

import pandas as pd
import pytest
from workflow_runs import (
    LESION_REGION,
    MINIMAL_CONFIG,
    SNAKEFILE,
    hash_tree,
    read_tsv,
    run_snakemake,
    write_cohort,
    write_sheet,
)

from gashap.api import open_study, predict
from gashap.errors import GashapError
from gashap.pipeline.adoption import infer_records

RELEASED_COMMIT = "b6f508f"


@pytest.fixture(scope="module", name="released_study")
def create_released_study(tmp_path_factory):
    """A directory with the release's study in `results`, and its predictions in `predictions`."""
    code_directory, directory = tmp_path_factory.mktemp("release"), tmp_path_factory.mktemp("released_study")
    archive = subprocess.run(["git", "archive", RELEASED_COMMIT], cwd=SNAKEFILE.parent, capture_output=True)
    if archive.returncode:
        pytest.skip("needs a clone with its history")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(code_directory, filter="data")
    write_cohort(directory)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(code_directory / "src"))
        run_snakemake(directory, snakefile=code_directory / "Snakefile", features=None, **MINIMAL_CONFIG)
        script = "from gashap.api import predict\n"
        script += "predict('results', ['other.nii', 'subject01.nii'], registered=True)"
        subprocess.run([sys.executable, "-c", script], cwd=directory, check=True)
    assert not (directory / "results/.gashap").exists()
    return directory


@pytest.fixture(name="directory")
def copy_released_study(released_study, tmp_path):
    return shutil.copytree(released_study, tmp_path / "copy")


def test_predict_reproduces_released_probabilities_without_modifying_study(directory):
    stored_files, expected = (
        hash_tree(directory / "results"),
        read_tsv(directory / "predictions/predictions.tsv"),
    )
    assert open_study(directory / "results").regions["name"].tolist() == [LESION_REGION]
    scans = [directory / "other.nii", directory / "subject01.nii"]
    table = predict(directory / "results", scans, directory / "predictions", registered=True)
    columns = ["probability", "probability_masked"]
    pd.testing.assert_frame_equal(table[columns], expected[columns], rtol=1e-9)
    (archived,) = directory.glob("predictions/superseded/*/predictions.tsv")
    pd.testing.assert_frame_equal(read_tsv(archived), expected)
    assert hash_tree(directory / "results") == stored_files


def test_predict_rejects_released_study_with_inconsistent_logits(directory):
    path = directory / "results/networks/fold-0/logits.tsv"
    logits = read_tsv(path)
    logits.assign(logit=logits["logit"] + 0.1).to_csv(path, sep="\t", index=False)
    with pytest.raises(GashapError, match="do not come from one finished run"):
        predict(directory / "results", [directory / "other.nii"], directory / "out", registered=True)


def test_withdrawal_removes_subject_from_released_study(directory):
    sheet = read_tsv(directory / "cohort.tsv")
    write_sheet(directory, sheet[sheet["subject"] != "subject05"])
    run_snakemake(directory, "results/cohort/split.json", **MINIMAL_CONFIG)
    files = [path for path in directory.glob("results/**/*") if path.is_file()]
    assert not [path for path in files if "subject05" in path.name or b"subject05" in path.read_bytes()]
    (archived,) = directory.glob("results/superseded/*/regions.tsv")
    assert read_tsv(archived)["name"].tolist() == [LESION_REGION]


@pytest.mark.slow
@pytest.mark.parametrize("architecture", ["auto", "cnn"])
def test_released_study_reruns_with_morphometry(directory, released_study, architecture):
    results, released_results = directory / "results", released_study / "results"
    (results / "figures/user.png").write_text("user content")
    training = MINIMAL_CONFIG["training"] | {"architecture": architecture}
    run_snakemake(directory, **MINIMAL_CONFIG | {"features": "morphometry", "training": training})
    assert (results / "figures/user.png").read_text() == "user content"
    assert (results / "cohort/split.json").read_bytes() == (
        released_results / "cohort/split.json"
    ).read_bytes()
    (archived,) = results.glob("superseded/*/metrics.json")
    assert archived.read_bytes() == (released_results / "metrics.json").read_bytes()
    # A darkening of 40% also changes the warp, so an adjacent region may be listed too.
    region = next(open_study(results).regions.itertuples())
    assert region.name == LESION_REGION


def test_infer_records_ignores_user_file_named_like_newer_output(directory):
    (directory / "results/regional_measures.tsv").write_text("user content")
    owned = {path for record in infer_records(directory / "results") for path in record.files}
    assert owned & {"regions.tsv", "regional_measures.tsv"} == {"regions.tsv"}
