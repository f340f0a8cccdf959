from datetime import datetime, timedelta

import numpy as np
import pytest
from cohort.cohort_factories import (
    join_problems,
    list_left_out_reasons,
    load_test_cohort,
    make_subject_rows,
    write_image,
    write_rows,
    write_study,
)


def write_bids(root, times, participant=None):
    """Write `sub-a` with one session per key of `times`, dated by its value, and 11 without sessions."""
    rows = [
        {"participant_id": f"sub-{row['subject']}", "group": row["group"]} for row in make_subject_rows()[1:]
    ]
    for row in rows:
        write_image(root / row["participant_id"] / f"anat/{row['participant_id']}_T1w.nii")
    subject_row = {"participant_id": "sub-a", "group": "AD", **(participant or {})}
    write_rows(root / "participants.tsv", [*rows, subject_row])
    for session, time in times.items():
        directory, stem = root / f"sub-a/ses-{session}", f"sub-a_ses-{session}"
        write_image(directory / f"anat/{stem}_T1w.nii")
        if time:
            scan_row = {"filename": f"anat/{stem}_T1w.nii", "acq_time": time}
            write_rows(directory / f"{stem}_scans.tsv", [scan_row])
    return root


def get_first_scan(cohort):
    assert not join_problems(cohort)
    (scan,) = cohort.listing.group_by_subject()["sub-a"]
    return scan


@pytest.mark.parametrize(
    "times",
    [
        {"preop": "2019-03-01T10:00:00", "postop": "2019-09-01T09:00:00"},
        {"postop": "2019-03-01T10:00:00", "preop": "2019-09-01T09:00:00"},
        {"z": "1867-06-15T13:45:30", "a": "1868-01-15T08:00:00"},
        {"z": "1899-12-15T13:45:30.123456Z", "a": "1900-01-15"},
        {"z": "1605-06-15T13:45:30", "a": "1605-06-15T18:00:00"},
        {"2": "2019-03-01T10:00:00", "1": "2019-09-01T09:00:00", "3": "n/a"},
        {"1": "1900-01-01T15:00:00", "2": "1900-01-01T09:00:00"},
    ],
)
def test_acq_time_orders_sessions(tmp_path, times):
    assert get_first_scan(load_test_cohort(write_bids(tmp_path, times))).session == f"ses-{next(iter(times))}"


@pytest.mark.parametrize("seed", range(5))
def test_acq_time_orders_sessions_for_any_names_and_date_shift(tmp_path, seed):
    rng = np.random.default_rng(seed)
    names = rng.permutation(["baseline", "m06", "01", "preop", "postop", "x"])[:4]
    origin = datetime(int(rng.integers(1700, 2020)), 2, 1)
    times = {name: (origin + timedelta(days=90 * index)).isoformat() for index, name in enumerate(names)}
    cohort = load_test_cohort(write_bids(tmp_path, times, participant={"date": "2001-05-05"}))
    assert get_first_scan(cohort).session == f"ses-{names[0]}"
    assert list_left_out_reasons(cohort) == [("sub-a", "an earlier visit is used")] * 3


def test_session_date_falls_back_to_other_files(tmp_path):
    write_bids(tmp_path, {"z": None, "a": "2020-05-05T10:00:00"})
    write_image(tmp_path / "sub-a/ses-z/anat/sub-a_ses-z_run-2_T1w.nii")
    rows = [("func/sub-a_ses-z_bold.nii", "2019-05-05T10:00:00"), ("anat/sub-a_ses-z_T1w.nii", "n/a")]
    path = tmp_path / "sub-a/ses-z/sub-a_ses-z_scans.tsv"
    write_rows(path, [{"filename": name, "acq_time": time} for name, time in rows])
    assert get_first_scan(load_test_cohort(tmp_path)).path.name == "sub-a_ses-z_T1w.nii"
    path.write_text(path.read_text().replace("n/a", "spring"))
    assert "scans.tsv, row 3: acq_time 'spring' is not a date" in join_problems(load_test_cohort(tmp_path))


@pytest.mark.parametrize(
    "names",
    [
        ("preop", "postop"),
        ("PreTreatment", "PostTreatment6m", "followup"),
        ("before", "after"),
        ("test", "retest"),
        ("baseline", "a", "b"),
        ("wave2", "wave10"),
    ],
)
def test_conventional_names_order_undated_sessions(tmp_path, names):
    assert (
        get_first_scan(load_test_cohort(write_bids(tmp_path, dict.fromkeys(names)))).session
        == f"ses-{names[0]}"
    )


@pytest.mark.parametrize(
    "times",
    [
        {"drug": None, "placebo": None},
        {"pre2": None, "post1": None},
        {"drug": "2020-05-05T10:00:00", "placebo": "n/a"},
        {"drug": "1900-01-01T10:00:00", "placebo": "1900-01-01T12:00:00"},
    ],
)
def test_select_visits_rejects_unknown_order_unless_all_are_kept(tmp_path, times):
    write_bids(tmp_path, times)
    assert "no date, age or session name tells whether" in join_problems(load_test_cohort(tmp_path))
    cohort = load_test_cohort(tmp_path, selection={"visits": "all"})
    assert (join_problems(cohort), len(cohort.list_scan_records())) == ("", 13)


def test_session_entity_orders_sheet_without_sessions(tmp_path):
    rows = [make_subject_rows()[0] | {"path": f"sub-001_ses-{name}_T1w.nii"} for name in ("postop", "preop")]
    cohort = load_test_cohort(write_study(tmp_path, [*rows, *make_subject_rows()[1:]]))
    assert cohort.listing.scans[0].path.name == "sub-001_ses-preop_T1w.nii"
    assert list_left_out_reasons(cohort) == [("001", "an earlier visit is used")]
