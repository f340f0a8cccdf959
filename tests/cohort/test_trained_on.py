from pathlib import Path

import pytest

from gashap.cohort.listing import Listing, Scan
from gashap.cohort.trained_on import drop_training_subjects


def apply_training_list(directory, subjects, text):
    listing = Listing("a sheet", [Scan(subject, "AD", Path(), "") for subject in subjects])
    (directory / "trained_on.txt").write_text(text)
    drop_training_subjects(listing, directory / "trained_on.txt")
    return listing


@pytest.mark.parametrize(
    ("subjects", "text"),
    [
        (["007", "008", "009"], "7\n8.0\n"),
        (["007", "008", "009"], "007,008\n"),
        (["007", "008", "009"], "007 008\n"),
        (["007", "008", "009"], "fold,PTID\n9,007\n9,008\n"),
        (["sub-01", "sub-02", "sub-03"], "sub-01_ses-3_T1w.nii.gz\n/data/sub-02/anat/scan.nii\n"),
        (["A1", "B2", "C3"], "train/A1.nii.gz\nB2_T1w.nii\n"),
        (["901_S_0001", "901_S_0002", "901_S_0003"], "sub-ADNI901S0001\nADNI_901_S_0002_MR_I3.nii\n"),
        (["OAS1_0001", "OAS1_0002", "OAS1_0003"], "OAS1_0001_MR1\nOAS1_0002_MR2\n"),
    ],
)
def test_drop_training_subjects_matches_id_variants(tmp_path, subjects, text):
    listing = apply_training_list(tmp_path, subjects, text)
    assert [scan.subject for scan in listing.scans] == subjects[2:]
    assert [row.subject for row in listing.left_out] == subjects[:2]


def test_drop_training_subjects_rejects_similar_ids(tmp_path):
    (problem,) = apply_training_list(tmp_path, ["P012", "P013"], "patient_11\npatient_12\n").problems
    assert "row 2: no ID in network.trained_on is in the cohort, but 'patient_12' resembles 'P012'" in problem


@pytest.mark.parametrize("text", ["", "subject\n", "Q700\nQ701\n"])
def test_drop_training_subjects_ignores_unrelated_ids(tmp_path, text):
    listing = apply_training_list(tmp_path, ["P012", "P013"], text)
    assert (len(listing.scans), listing.problems) == (2, [])
