import json

import pytest
from cohort.cohort_factories import (
    join_problems,
    load_test_cohort,
    make_subject_rows,
    write_image,
    write_rows,
    write_study,
)

from gashap.cli import main
from gashap.cohort.new_scans import list_new_scans
from gashap.config.fields import export_settings, import_settings
from gashap.config.resolution import resolve_settings
from gashap.config.settings import Settings
from gashap.errors import GashapError

STANDARD_NAMES = ["age", "sex", "site", "intracranial_volume"]


def write_sheet(directory, subject_count=12, **columns):
    """Write a study without age and sex, repeating each list in `columns` down the sheet."""
    rows = [
        {name: row[name] for name in ("subject", "group", "path")}
        | {name: values[index % len(values)] for name, values in columns.items()}
        for index, row in enumerate(make_subject_rows(subject_count))
    ]
    return write_study(directory, rows)


def write_participant_table(path, **columns):
    """Write a table of 12 BIDS subjects, repeating each list in `columns`."""
    rows = [
        {"participant_id": f"sub-{index:02d}"}
        | {name: values[index % len(values)] for name, values in columns.items()}
        for index in range(12)
    ]
    return write_rows(path, rows)


def write_bids(directory, **columns):
    for index in range(12):
        write_image(directory / f"sub-{index:02d}/ses-1/anat/sub-{index:02d}_ses-1_T1w.nii")
    write_participant_table(directory / "participants.tsv", group=["AD", "CN"], **columns)
    return directory


def load_scans(path, **config):
    cohort = load_test_cohort(path, **config)
    assert not join_problems(cohort)
    return cohort.listing.scans


@pytest.mark.parametrize(
    ("column", "text", "expected"),
    [
        ("age", "018M", 1.5),
        ("age", "072Y", 72),
        ("age", "20-25", 22.5),
        ("age", "20,5 \u2013 25,5 years", 23),
        ("age", "36+", 36),
        ("age", "-4", None),
        ("age", "unknown", None),
        ("age_months", "240", 20),
        ("age_months", "3 years", 3),
        ("Age (days)", "730.5", 2),
        ("age_at_scan_wks", "0", 0),
        ("interview_age", "120", 10),
        ("AgeMRI_W1", "70", 70),
        ("age_of_onset", "70", None),
        ("age_at_diagnosis", "70", None),
        ("mother_age", "70", None),
    ],
)
def test_read_sheet_converts_age_to_years(tmp_path, column, text, expected):
    assert load_scans(write_sheet(tmp_path, **{column: [text]}))[0].age == expected


@pytest.mark.parametrize(("unit", "expected"), [("months", 6), ("Month(s)", 6), ("years old", 72)])
def test_read_bids_applies_sidecar_units_and_levels(tmp_path, unit, expected):
    write_bids(tmp_path, age=[72], sex=[1, 2])
    sidecar = {"age": {"Units": unit}, "sex": {"Levels": {"1": "Male", "2": "Female"}}}
    (tmp_path / "participants.json").write_text(json.dumps(sidecar), encoding="utf-8-sig")
    assert [(scan.age, scan.sex) for scan in load_scans(tmp_path)[:2]] == [(expected, "M"), (expected, "F")]


@pytest.mark.parametrize(
    ("column", "text", "sidecar", "message"),
    [
        ("age", "7", '{"age": {"Units": "decades"}}', "unknown unit 'decades'"),
        ("age", "7 moons", "{}", "row 2: '7 moons' in column 'age' has the unknown unit 'moons'"),
        ("age_months", "7", '{"age_months": {"Units": "years"}}', "contradicts the name"),
        ("age", "7", '{"age": ', "participants.json cannot be read as JSON"),
    ],
)
def test_read_bids_rejects_unknown_age_unit(tmp_path, column, text, sidecar, message):
    write_bids(tmp_path, **{column: [text]})
    (tmp_path / "participants.json").write_text(sidecar)
    assert message in join_problems(load_test_cohort(tmp_path))


def test_read_bids_joins_all_tables(tmp_path):
    directory = write_bids(tmp_path / "bids", age=[70], sex=["F"])
    groups = write_participant_table(tmp_path / "groups.csv", group=["CN", "AD"])
    write_participant_table(directory / "phenotype/social.tsv", site=["Bonn"], education=["12,5"], sex=[2])
    (directory / "phenotype/broken.tsv").write_text("participant_id\ta\tb\nsub-00\t1\n")
    write_rows(directory / "sub-01/sub-01_sessions.tsv", [{"session_id": "ses-1", "age": 876}])
    (directory / "sessions.json").write_text('{"age": {"Units": "months"}}')
    scans = load_scans(directory, selection={"participants": groups}, covariates="Education")
    assert [(scan.group, scan.age, scan.sex, scan.site, scan.covariates) for scan in scans[:2]] == [
        ("CN", 70, "F", "Bonn", {"Education": 12.5}),
        ("AD", 73, "F", "Bonn", {"Education": 12.5}),
    ]


def test_read_bids_reports_both_contradicting_rows(tmp_path):
    write_bids(tmp_path, age=[70], sex=["F"])
    write_participant_table(tmp_path / "phenotype/intake.tsv", age=[70.4, 75], sex=["M", *"F" * 11])
    problems = load_test_cohort(tmp_path).listing.problems
    assert len(problems) == 7
    assert all("intake.tsv, row" in text and "participants.tsv, row" in text for text in problems)


def test_detect_columns_requires_setting_for_ambiguous_names(tmp_path):
    sheet = write_sheet(tmp_path, AgeMRI_W1=[70], AgeMRI_W2=[72], institution_id=["a"], scanner=["b"])
    problems = join_problems(load_test_cohort(sheet))
    assert "setting columns.age" in problems
    assert "setting columns.site" in problems
    scan = load_scans(sheet, columns={"age": "agemri_w2", "site": "scanner"})[0]
    assert (scan.age, scan.site) == (72, "b")


def test_detected_site_column_is_adjusted_for_once(tmp_path):
    sheet = write_sheet(tmp_path, age=[70], scanner=["GE"])
    scan = load_scans(sheet, covariates=["scanner"])[0]
    assert (scan.site, scan.covariates) == ("GE", {"scanner": None})
    assert load_scans(sheet, covariates=["age", "scanner"])[0].covariates == {"scanner": "ge"}


@pytest.mark.parametrize("event_column", ["redcap_event_name", "visit", "form"])
def test_read_sheet_joins_enrollment_and_mri_rows(tmp_path, event_column):
    rows = []
    for row in make_subject_rows():
        row["record_id"] = row.pop("subject")
        rows.append(row | {event_column: "enrollment_arm_1", "path": "", "smoker": "Y"})
        rows.append(row | {event_column: "mri_arm_1", "age": "", "sex": "", "smoker": ""})
    scan = load_scans(write_study(tmp_path, rows), covariates=["smoker"])[0]
    assert (scan.age, scan.sex, scan.covariates) == (61.5, "F", {"smoker": "yes"})


def test_read_sheet_leaves_age_unknown_if_other_visits_differ(tmp_path):
    first, *others = make_subject_rows()
    visits = [first | {"session": age or "1", "age": age, "path": f"v{age}.nii"} for age in ("", "62", "66")]
    cohort = load_test_cohort(write_study(tmp_path, visits + others), selection={"visits": "all"})
    assert [scan.age for scan in cohort.listing.scans[:3]] == [None, 62, 66]
    assert "treated as unknown" in cohort.listing.warnings[0]


def test_read_adni_joins_tables_by_rid_and_visit(tmp_path):
    images, scores = [], []
    for number in range(1, 13):
        subject = f"002_S_{number:04d}"
        write_image(tmp_path / f"ADNI/{subject}/MPRAGE/2011-01-01_10_00_00.0/I{number}/{number}.nii")
        fields = {"Group": ["CN", "AD"][number % 2], "Age": 70, "Visit": "sc", "Description": "MPRAGE"}
        images.append({"Image Data ID": f"I{number}", "Subject": subject} | fields)
        for visit, score in (("bl", 28 if number > 1 else -4), ("m12", 20)):
            scores.append({"RID": number, "VISCODE": visit, "MMSE": score, "PTGENDER": 2, "AGE": 60})
    write_rows(tmp_path / "collection.csv", images)
    write_rows(tmp_path / "scores.csv", scores)
    scans = load_scans(tmp_path, covariates=["site", "MMSE"])
    assert (scans[1].age, scans[1].sex, scans[1].site, scans[1].covariates) == (70, "F", "002", {"MMSE": 28})
    assert scans[0].covariates != {"MMSE": -4}


def test_read_oasis_joins_own_table_with_given_groups(tmp_path):
    names = [f"OAS1_{number:04d}_MR1" for number in range(12)]
    for name in names:
        write_image(tmp_path / f"oasis/{name}/PROCESSED/MPRAGE/SUBJ_111/{name}_sbj_111.img")
    write_rows(
        tmp_path / "oasis/table.csv", [{"ID": name, "M/F": "F", "Age": 70, "Educ": 3} for name in names]
    )
    rows = [{"ID": name[:-4], "CDR": index % 2} for index, name in enumerate(names)]
    selection = {"participants": write_rows(tmp_path / "groups.csv", rows)}
    scan = load_scans(tmp_path / "oasis", selection=selection, covariates="educ")[0]
    assert (scan.age, scan.sex, scan.covariates) == (70, "F", {"educ": 3})


@pytest.mark.parametrize(
    ("covariates", "expected"),
    [
        ("auto", STANDARD_NAMES),
        ([], []),
        ("Education", [*STANDARD_NAMES, "Education"]),
        (["BMI", "SEX", "Age", "bmi"], ["age", "sex", "BMI"]),
        (["Scanner"], STANDARD_NAMES),
        (["age", "scanner"], ["age", "site"]),
    ],
)
def test_list_covariates_expands_setting(covariates, expected):
    settings = resolve_settings({"covariates": covariates, "columns": {"site": "scanner"}})
    assert settings.list_covariates() == expected
    assert isinstance(settings.covariates, str | tuple)
    assert import_settings(Settings, export_settings(settings)) == settings


def test_resolve_settings_rejects_mapping_of_covariates():
    with pytest.raises(GashapError, match="'covariates' must be 'auto' or a list of names"):
        resolve_settings({"covariates": {"age": True}})


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"covariates": "educaton"}, "Did you mean 'education'?"),
        ({"covariates": "age"}, "No table has the column 'age'"),
        ({"columns": {"age": "years"}}, "No table has the column 'years' (setting `columns.age`)"),
        ({"covariates": "Group"}, "which gives the groups"),
        ({"covariates": "subject"}, "which is an ID"),
        ({"covariates": "education"}, "row 5: 'twelve' in the numeric column 'education'"),
    ],
)
def test_cohort_rejects_invalid_covariate(tmp_path, config, message):
    sheet = write_sheet(tmp_path, education=[10, 11, "n/a", "twelve"])
    assert message in join_problems(load_test_cohort(sheet, **config))


def test_scan_records_omit_unnamed_columns(tmp_path):
    records = [
        load_test_cohort(write_sheet(tmp_path, a=[1], b=[value]), covariates="a").list_scan_records()
        for value in (1, 2)
    ]
    assert records[0] == records[1]


def test_list_new_scans_allows_missing_columns(tmp_path):
    settings = resolve_settings({"covariates": ["education", "bmi"], "columns": {"age": "years"}})
    sheet = write_sheet(tmp_path, age=[70], education=[12])
    scan = list_new_scans([sheet], settings, registered=False).scans[0]
    assert (scan.age, scan.sex, scan.covariates) == (70, "", {"education": 12, "bmi": None})


def test_check_reports_sources_and_differing_columns(tmp_path, capsys):
    sheet = write_sheet(
        tmp_path,
        subject_count=24,
        age_months=["840-900", "240-300", "846", "250"],
        bmi=[20, 21, 22],
        education=[8, 16, 9, 17],
        coil=["head", "neck"],
        scan_id=[number + 1000 * (number % 2) for number in range(24)],
        notes=[f"note {number}" for number in range(24)],
    )
    assert main(["check", str(sheet), "--config", "covariates=[bmi]"]) == 0
    output = capsys.readouterr().out
    assert f"age: column 'age_months' of {sheet}, in months" in output
    assert f"bmi: column 'bmi' of {sheet}, numeric" in output
    assert "sex: not found" in output
    assert "differ in age. It is adjusted for, unless" in output
    assert "not adjusted for: 'education' (p < 0.001), 'coil' (p < 0.001). " in output
    assert main(["check", str(sheet), "--config", "covariates=[]"]) == 0
    assert "differ in age, which is not adjusted for" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("header", "cell", "expected"), [("", "", ""), (",group", ",", ""), (",group", ",ad", "AD")]
)
def test_list_new_scans_accepts_sheet_without_both_groups(tmp_path, header, cell, expected):
    (tmp_path / "scan.nii").touch()
    (sheet := tmp_path / "new.csv").write_text(f"subject,path,age{header}\ns1,scan.nii,71{cell}\n")
    (scan,) = list_new_scans([sheet], resolve_settings(), registered=False).scans
    assert (scan.group, scan.age) == (expected, 71)
