import numpy as np
import pytest

from gashap.cohort.array_cohort import split_labeled_scans
from gashap.config.inputs import SplitSettings
from gashap.errors import GashapError

SETTINGS = SplitSettings(test_share=0.2, folds=4)


def test_split_labeled_scans_stratifies_whole_subjects():
    subjects = np.random.default_rng(0).permutation(np.repeat(np.arange(50), 2))
    labels = (subjects < 20).astype(int)
    scans = split_labeled_scans(labels, subjects, SETTINGS, 0)
    assert scans.columns.tolist() == ["scan", "subject", "label", "partition", "fold"]
    assert scans["scan"].tolist() == list(map(str, range(100)))
    assert scans["subject"].tolist() == list(map(str, subjects))
    assert scans["label"].tolist() == labels.tolist()
    assert set(scans.groupby("subject")["fold"].nunique()) == {1}
    assert scans["partition"].tolist() == np.where(scans["fold"] == -1, "test", "train").tolist()
    # The test set and each of the four folds hold a fifth of the 30 controls and of the 20 cases.
    assert scans.groupby(["label", "fold"])["subject"].nunique().tolist() == [6] * 5 + [4] * 5


def test_split_labeled_scans_defaults_to_one_subject_per_scan_and_depends_on_seed():
    labels = [True, False] * 25
    first, repeated, reseeded = (split_labeled_scans(labels, None, SETTINGS, seed) for seed in (0, 0, 1))
    assert first["subject"].is_unique
    assert first.equals(repeated)
    assert not first["fold"].equals(reseeded["fold"])


@pytest.mark.parametrize(
    ("labels", "subjects", "message"),
    [
        ([1, 2] * 25, None, "1 for a case and 0 for a control"),
        ([1] * 50, None, "1 for a case and 0 for a control"),
        ([0, 1, np.nan], None, "1 for a case and 0 for a control"),
        ([[0, 1]] * 25, None, "one value for each scan"),
        ([0, 1, 1], ["a", "b"], "a value for each of the 3 labels"),
        ([0, 1, 1], ["a", "b", None], "a value for each of the 3 labels"),
        ([0, 1, 0], ["a", "b", "b"], "subject b has the label 0 in one scan and 1 in another"),
        ([0] * 30 + [1] * 3, None, r"too small: there are no cases in fold \d.* At least \d+ subjects"),
        ([0, 1] * 6, None, "with 6 controls and 6 cases, even a perfect classifier"),
    ],
)
def test_split_labeled_scans_rejects_invalid_cohort(labels, subjects, message):
    with pytest.raises(GashapError, match=message):
        split_labeled_scans(labels, subjects, SETTINGS, 0)


@pytest.mark.parametrize("settings", [SplitSettings(sites="stratify"), SplitSettings(test_sites=("a",))])
def test_split_labeled_scans_rejects_site_settings(settings):
    with pytest.raises(GashapError, match="need a cohort with a `site` column"):
        split_labeled_scans([0, 1] * 25, None, settings, 0)
