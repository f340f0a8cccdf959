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

NATIVE = "desc-preproc_T1w"
TEMPLATE = "space-MNI152NLin6Asym_res-2_desc-preproc_T1w"
OTHER_TEMPLATE = "space-MNI152NLin2009cAsym_desc-preproc_T1w"
REGISTERED = {"preprocessing": {"registered": True}}


def write_derivatives(root, suffixes):
    for row in make_subject_rows():
        for suffix in suffixes:
            write_image(root / f"sub-{row['subject']}/anat/sub-{row['subject']}_{suffix}.nii.gz")
    write_rows(root / "participants.tsv", make_subject_rows())
    return root


def get_suffixes(cohort):
    assert (join_problems(cohort), len(cohort.list_scan_records())) == ("", 12)
    return {scan.path.name.split("_", 1)[1].removesuffix(".nii.gz") for scan in cohort.listing.scans}


def test_select_space_prefers_template_when_registered(tmp_path):
    distractors = [TEMPLATE.replace("preproc", "brain"), TEMPLATE.replace("res-2", "res-1")]
    write_derivatives(tmp_path, [NATIVE, TEMPLATE, OTHER_TEMPLATE, *distractors])
    cohort = load_test_cohort(tmp_path, **REGISTERED)
    assert get_suffixes(cohort) == {TEMPLATE}
    assert len(list_left_out_reasons(cohort)) == 4 * 12
    assert get_suffixes(load_test_cohort(tmp_path)) == {NATIVE}


def test_select_space_prefers_native_image_with_longer_name(tmp_path):
    write_derivatives(tmp_path, [f"acq-x_run-1_space-T1w_{NATIVE}", OTHER_TEMPLATE])
    assert get_suffixes(load_test_cohort(tmp_path)) == {f"acq-x_run-1_space-T1w_{NATIVE}"}


@pytest.mark.parametrize(
    ("suffixes", "spaces"),
    [([NATIVE, OTHER_TEMPLATE], "MNI152NLin2009cAsym and native"), ([NATIVE], "native")],
)
def test_select_space_rejects_registered_without_template(tmp_path, suffixes, spaces):
    (problem,) = load_test_cohort(write_derivatives(tmp_path, suffixes), **REGISTERED).listing.problems
    assert "(and 11 more): preprocessing.registered needs an image in MNI152NLin6Asym space" in problem
    assert f"has only {spaces}." in problem


@pytest.mark.parametrize(("missing", "config"), [(TEMPLATE, REGISTERED), (NATIVE, {})])
def test_select_space_rejects_mixed_spaces(tmp_path, missing, config):
    write_derivatives(tmp_path, [NATIVE, TEMPLATE])
    (tmp_path / f"sub-003/anat/sub-003_{missing}.nii.gz").unlink()
    assert "sub-003" in join_problems(load_test_cohort(tmp_path, **config))
    write_rows(
        tmp_path / "participants.tsv",
        [*make_subject_rows()[:2], make_subject_rows()[2] | {"group": "MCI"}, *make_subject_rows()[3:]],
    )
    assert not join_problems(load_test_cohort(tmp_path, **config))


@pytest.mark.parametrize("suffix", ["T1w", "space-MNI152_T1w"])
def test_select_space_accepts_unspecified_template_as_registered(tmp_path, suffix):
    assert get_suffixes(load_test_cohort(write_derivatives(tmp_path, [suffix]), **REGISTERED)) == {suffix}


def test_select_space_checks_entity_of_sheet_paths(tmp_path):
    def make_rows(suffix):
        return [row | {"path": f"sub-{row['subject']}_{suffix}.nii.gz"} for row in make_subject_rows()]

    sheet = write_study(tmp_path, make_rows(OTHER_TEMPLATE))
    assert "row 2 (and 11 more): preprocessing.registered needs" in join_problems(
        load_test_cohort(sheet, **REGISTERED)
    )
    assert get_suffixes(load_test_cohort(sheet)) == {OTHER_TEMPLATE}
    sheet = write_study(tmp_path, make_rows(NATIVE) + make_rows(TEMPLATE))
    assert get_suffixes(load_test_cohort(sheet, **REGISTERED)) == {TEMPLATE}
