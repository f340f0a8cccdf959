import pytest
from cohort.cohort_factories import load_test_cohort, make_subject_rows, write_study

from gashap.cohort.screening import compute_intracranial_volumes
from gashap.config.inputs import SplitSettings
from gashap.config.settings import Settings
from gashap.errors import GashapError
from gashap.io.storage import write_json
from gashap.io.tables import read_result_table
from gashap.pipeline.stages.cohort import write_qc_table, write_split, write_usable_scans
from gashap.spatial.grid import VOXEL_ML
from gashap.spatial.template import load_brain_mask

EXCLUDED_RECORD = {"status": "excluded", "reason": "a poor fit"}


@pytest.fixture(name="cohort")
def create_cohort(tmp_path):
    rows = [row | {"bmi": "22,5", "hand": "Left", "notes": "none"} for row in make_subject_rows(24)]
    rows[1] |= {"bmi": "n/a", "hand": ""}
    return load_test_cohort(write_study(tmp_path, rows), covariates=["BMI", "hand"])


@pytest.fixture(name="screen_scans")
def create_screening_function(tmp_path, cohort):
    """Return a function that screens the cohort, given each scan's changes to a passing QC record."""
    write_split(tmp_path / "split.json", cohort.list_subjects(), SplitSettings(folds=2), seed=0)

    def screen_scans(changes, qc_overrides=()):
        paths = [tmp_path / f"{scan}.json" for scan in cohort.get_sources()]
        for path in paths:
            passing_record = {
                "status": "ok",
                "reason": "",
                "preprocessor": "builtin",
                "image_sha256": path.stem,
            }
            write_json(path, passing_record | {"dice": 0.9} | changes.get(path.stem, {}))
        override_records = {scan: {"status": status, "reason": "seen"} for scan, status in qc_overrides}
        write_qc_table(tmp_path / "qc.tsv", cohort.list_scan_records(), paths, override_records)
        qc_path, split_path = tmp_path / "qc.tsv", tmp_path / "split.json"
        write_usable_scans(
            tmp_path / "scans.tsv", cohort.list_scan_records(), qc_path, split_path, Settings()
        )
        return read_result_table(tmp_path / "scans.tsv").set_index("scan")

    return screen_scans


def test_exclusion_keeps_other_rows_unchanged(screen_scans, tmp_path):
    all_scans = screen_scans({})
    assert all_scans.loc["sub-007", ["subject", "label", "age", "site"]].tolist() == ["007", 1, 67.5, ""]
    assert all_scans.loc["sub-008", "label"] == 0
    excluded_keys = [all_scans.index[all_scans["partition"] == name][0] for name in ("test", "train")]
    assert screen_scans(dict.fromkeys(excluded_keys, EXCLUDED_RECORD)).equals(all_scans.drop(excluded_keys))
    assert list(read_result_table(tmp_path / "qc.tsv"))[:3] == ["subject", "status", "reason"]


def test_scans_table_contains_named_covariates(screen_scans):
    scans = screen_scans({})
    assert list(scans)[-3:] == ["intracranial_volume", "covariate:BMI", "covariate:hand"]
    assert scans.iloc[:2, -3:].astype(object).fillna("").to_numpy().tolist() == [
        ["", 22.5, "left"],
        ["", "", ""],
    ]


def test_intracranial_volume_falls_back_to_determinant(screen_scans, tmp_path):
    changes = {
        "sub-001": {"intracranial_volume_ml": 1400, "determinant": 2},
        "sub-002": {"determinant": 1.25},
    }
    volumes = screen_scans(changes)["intracranial_volume"]
    assert volumes[:2].tolist() == pytest.approx([1400, VOXEL_ML * load_brain_mask().sum() / 1.25])
    qc_table = read_result_table(tmp_path / "qc.tsv")
    assert compute_intracranial_volumes(qc_table, registered=True).count() == 1


def test_qc_overrides_apply_only_to_valid_images(screen_scans, tmp_path):
    changes = {"sub-001": EXCLUDED_RECORD, "sub-003": EXCLUDED_RECORD | {"image_sha256": None}}
    scans = screen_scans(changes, [("sub-001", "ok"), ("sub-002", "excluded"), ("sub-003", "ok")])
    assert list(scans.index[:2]) == ["sub-001", "sub-004"]
    assert read_result_table(tmp_path / "qc.tsv")["reason"][:3].tolist() == [
        "kept by the user despite: a poor fit (seen)",
        "excluded by the user (seen)",
        "a poor fit (it gave no valid image, so this cannot be overruled)",
    ]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sub-001": {"image_sha256": "sub-002"}}, "sub-001 and sub-002 are the same image"),
        ({f"sub-00{number}": EXCLUDED_RECORD for number in (1, 3, 5, 7)}, "take 4 of the 12 subjects in AD"),
    ],
)
def test_screening_rejects_duplicates_and_excess_exclusions(screen_scans, changes, message):
    with pytest.raises(GashapError, match=message):
        screen_scans(changes)


def test_screening_rejects_test_set_without_controls(screen_scans):
    excluded_keys = screen_scans({}).query("partition == 'test' and label == 0").index
    with pytest.raises(GashapError, match="no CN in the test set"):
        screen_scans(dict.fromkeys(excluded_keys, EXCLUDED_RECORD))
