import shutil

import pytest
from cohort.cohort_factories import (
    join_problems,
    list_left_out_reasons,
    load_test_cohort,
    make_subject_rows,
    write_rows,
    write_study,
)

from gashap.cli import main
from gashap.cohort.names import build_scan_key
from gashap.errors import GashapError
from gashap.pipeline.scan_files import build_scan_stem


def make_visit_row(session, **fields):
    return (
        make_subject_rows()[0]
        | {"session": session, "path": f"scans/{session.replace('/', '')}.nii"}
        | fields
    )


def test_scan_keys_and_stems_follow_bids():
    assert build_scan_key("sub-IXI012") == "sub-IXI012"
    assert build_scan_key("../é 1", "ses-m_06") == "sub-e1_ses-m06"
    assert build_scan_stem("out", "sub-1_ses-a") == "out/sub-1/ses-a/anat/sub-1_ses-a"


def test_read_sheet_ignores_formatting_and_row_order(tmp_path):
    expected = load_test_cohort(write_study(tmp_path, make_subject_rows()))
    lines = ["Memory clinic", "", "Participant ID; PATH ;Diagnosis;Age;Gender"]
    for row in reversed(make_subject_rows()):
        path, sex = row["path"].replace("/", "\\"), {"F": "female", "M": "Male"}[row["sex"]]
        lines += [
            f" {row['subject']};{path};{row['group'].lower()} ;{row['age'].replace('.', ',')};{sex}",
            ";;;;",
        ]
    (tmp_path / "other.txt").write_text("\r\n".join(lines), encoding="utf-16")
    reformatted = load_test_cohort(tmp_path / "scans/../other.txt")
    assert not join_problems(reformatted)
    assert (reformatted.list_scan_records(), reformatted.get_sources(), reformatted.assignments) == (
        expected.list_scan_records(),
        expected.get_sources(),
        expected.assignments,
    )
    assert list(reformatted.list_scan_records()[6].values()) == ["sub-007", "007", "", "AD", 67.5, "M", ""]


def test_read_sheet_accepts_numeric_groups(tmp_path):
    rows = [row | {"is_patient": {"AD": "1.0", "CN": "0"}[row["group"]]} for row in make_subject_rows()]
    cohort = load_test_cohort(write_study(tmp_path, rows), label="is_patient", case=1, control=0)
    assert [scan["group"] for scan in cohort.list_scan_records()] == ["1", "0"] * 6


def test_cohort_records_reason_for_each_left_out_row(tmp_path):
    rows = make_subject_rows()
    rows[0]["group"], rows[1]["group"], rows[2]["path"] = "MCI", "n/a", ""
    rows += [rows[3] | {"group": "AD", "path": "scans/later.nii"}, rows[4]]
    cohort = load_test_cohort(write_study(tmp_path, rows))
    assert list_left_out_reasons(cohort) == [
        ("001", "the group MCI is neither AD nor CN"),
        ("002", "no group"),
        ("003", "no path"),
        *[("004", "the subject is AD in one scan and CN in another")] * 2,
        ("005", "the image is listed twice"),
    ]
    assert len(cohort.list_scan_records()) == 8


def test_check_reports_all_problems(tmp_path, capsys):
    rows = make_subject_rows()
    rows[0]["orientation"], rows[1]["subject"], rows[2]["subject"] = "RLS", "0_04", ""
    rows.append(rows[4] | {"group": "CN"})
    sheet = write_study(tmp_path, rows)
    (tmp_path / rows[5]["path"]).unlink()
    shutil.copy(tmp_path / rows[6]["path"], tmp_path / rows[7]["path"])
    assert main(["check", str(sheet)]) == 1
    output = capsys.readouterr().out
    for message in (
        "row 2: the orientation 'RLS'",
        "row 5: the IDs '004' and '0_04'",
        "row 4: the subject is blank",
        "row 14: the same image of 005 is CN here",
        "row 7: cannot open",
        "row 9) are the same image",
        "Too few subjects",
    ):
        assert message in output


def test_check_prints_balance_table(tmp_path, capsys):
    rows = [row | {"site": row["group"].lower()} for row in make_subject_rows(24)]
    assert main(["check", str(write_study(tmp_path, rows))]) == 0
    output = " ".join(capsys.readouterr().out.split())
    assert "AD CN p Subjects 12 12 Age, mean (SD) 72.5 (7.2) 73.5 (7.2) 0.737" in output
    assert "Site ad 12 (100%) 0 (0%)" in output
    assert "differ in site" in output
    assert "differ in age" not in output


def test_errors_suggest_closest_names(tmp_path, capsys):
    sheet = write_study(tmp_path, make_subject_rows())
    assert "Did you mean 'AD'?" in join_problems(load_test_cohort(sheet, case="ADD"))
    assert main(["check", str(sheet), "--config", "split={fold: 2}"]) == 1
    assert "Did you mean 'folds'?" in capsys.readouterr().err
    sheet.write_text(sheet.read_text().replace("subject,group", "subjct,grup"))
    with pytest.raises(GashapError, match=r"(?s)Did you mean 'subjct'.*Did you mean 'grup'"):
        load_test_cohort(sheet)


@pytest.mark.parametrize(
    "sessions",
    [
        ["2", "10"],
        ["sc", "bl", "m06", "y1", "m18"],
        ["pre", "post"],
        ["ses-M000", "ses-M012"],
        ["30/12/2019", "01/02/2020", "02/03/2020"],
        ["12/30/2019", "01/02/2020"],
        ["43824", "2020-01-04"],
        ["5 Dec 2019", "2020-01-04", "1 Apr 2020"],
    ],
)
def test_select_visits_keeps_earliest_visit(tmp_path, sessions):
    cohort = load_test_cohort(
        write_study(tmp_path, [*map(make_visit_row, reversed(sessions)), *make_subject_rows()[1:]])
    )
    assert not join_problems(cohort)
    assert cohort.list_scan_records()[0]["session"] == sessions[0]
    assert list_left_out_reasons(cohort) == [("001", "an earlier visit is used")] * (len(sessions) - 1)


def test_select_visits_rejects_ambiguous_and_invalid_dates(tmp_path):
    rows = [
        make_visit_row("a", date="01/02/2020"),
        make_visit_row("b", date="02/01/2020"),
        *make_subject_rows()[1:],
    ]
    assert "whether the day or the month comes first" in join_problems(
        load_test_cohort(write_study(tmp_path, rows))
    )
    rows[0]["date"] = "spring"
    assert "row 2: 'spring' is not a date" in join_problems(load_test_cohort(write_study(tmp_path, rows)))


def test_select_visits_skips_unusable_first_visit(tmp_path):
    sheet = write_study(tmp_path, [make_visit_row("1"), make_visit_row("2"), *make_subject_rows()[1:]])
    (tmp_path / "scans/1.nii").write_bytes(b"")
    cohort = load_test_cohort(sheet)
    assert cohort.list_scan_records()[0]["scan"] == "sub-001_ses-2"
    assert list_left_out_reasons(cohort) == [("001", "the file is empty")]


def test_split_assigns_all_visits_as_one_subject(tmp_path):
    cohort = load_test_cohort(
        write_study(tmp_path, [make_visit_row("1"), make_visit_row("2"), *make_subject_rows()[1:]]),
        selection={"visits": "all"},
    )
    assert (len(cohort.list_scan_records()), len(cohort.assignments)) == (13, 12)


def test_identical_corrupt_files_produce_only_warnings(tmp_path):
    sheet = write_study(tmp_path, make_subject_rows(28))
    for name, size in (("001", 0), ("002", 0), ("003", 352), ("004", 352)):
        (tmp_path / f"scans/{name}.nii").write_bytes((tmp_path / "scans/020.nii").read_bytes()[:size])
    cohort = load_test_cohort(sheet)
    assert not join_problems(cohort)
    assert "row 2: sub-001 will be excluded: the file is empty" in cohort.listing.warnings[0]
    assert not cohort.all_problems
    for name in ("005", "007", "009"):
        (tmp_path / f"scans/{name}.nii").write_bytes(b"")
    assert "Exclusions take 4 of the 14 subjects in AD" in load_test_cohort(sheet).all_problems[0]


def test_matching_maximizes_pair_count(tmp_path):
    # Taking the closest pair first, 72 with 71, would leave the case aged 69 unmatched.
    demographics = [("AD", 69, "F"), ("AD", 72, "F"), ("CN", 71, "F"), ("CN", 74, "F"), ("CN", 30, "F")]
    demographics += [("AD", 70, "M"), ("AD", "", "M")]
    rows = [
        row | {"group": group, "age": age, "sex": sex}
        for row, (group, age, sex) in zip(make_subject_rows(7), demographics, strict=True)
    ]
    cohort = load_test_cohort(write_study(tmp_path, rows), selection={"match": "age_sex"})
    assert list_left_out_reasons(cohort) == [
        ("005", "no match of the same sex within 3 years"),
        ("006", "no match of the same sex within 3 years"),
        ("007", "cannot be matched without age and sex"),
    ]


def test_cohort_validates_site_settings(tmp_path):
    assert "no `site` column" in join_problems(
        load_test_cohort(write_study(tmp_path, make_subject_rows()), split={"sites": "stratify"})
    )
    rows = [
        row | {"site": ["Bonn", "Oslo", "Rome"][index // 4]} for index, row in enumerate(make_subject_rows())
    ]
    sheet = write_study(tmp_path, rows)
    assert "mean 'Oslo'" in join_problems(
        load_test_cohort(sheet, split={"sites": "leave_out", "test_sites": ["Olso"]})
    )
    assert "Too few subjects or sites" in join_problems(
        load_test_cohort(sheet, split={"sites": "leave_out", "folds": 3})
    )
    assignments = load_test_cohort(sheet, split={"sites": "leave_out", "test_sites": ["oslo"]}).assignments
    assert sorted(name[4:] for name in assignments if assignments[name].partition == "test") == [
        "005",
        "006",
        "007",
        "008",
    ]


def test_read_qc_overrides_reports_invalid_rows(tmp_path):
    rows = [("001", "Exclude"), ("sub-002", "OK"), ("003", "okay"), ("0044", "ok"), ("002", "excluded")]
    path = write_rows(
        tmp_path / "overrules.csv", [{"Subject": name, "Status": status} for name, status in rows]
    )
    cohort = load_test_cohort(write_study(tmp_path, make_subject_rows()), selection={"overrules": path})
    assert {key: row["status"] for key, row in cohort.qc_overrides.items()} == {
        "sub-001": "excluded",
        "sub-002": "ok",
    }
    for message in (
        "row 4: the status cannot be 'okay'",
        "row 5: the cohort has no scan",
        "row 6: an earlier",
    ):
        assert message in join_problems(cohort)


def test_read_sheet_rejects_contradicted_baseline_diagnosis(tmp_path):
    rows = make_subject_rows()
    for row in rows:
        row["DX_bl"] = row.pop("group")
        row["DX"] = row["DX_bl"].replace("AD", "Dementia")
    assert not join_problems(load_test_cohort(write_study(tmp_path, rows)))
    rows[1]["DX"] = "Dementia"
    sheet = write_study(tmp_path, rows)
    assert "row 3: DX_bl is 'CN', but DX is 'Dementia'" in join_problems(load_test_cohort(sheet))
    assert not join_problems(load_test_cohort(sheet, label="DX", case="Dementia"))
