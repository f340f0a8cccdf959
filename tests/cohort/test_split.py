import random
from collections import Counter
from dataclasses import replace

import hypothesis
from hypothesis import given
from hypothesis import strategies as st

from gashap.cohort.split import TEST_FOLD, Subject, assign_splits, find_missing_groups, update_split
from gashap.config.inputs import SplitSettings
from gashap.pipeline.stages.cohort import read_split, write_split

DEFAULTS = SplitSettings(test_share=0.15, validation_share=0, folds=5, sites="ignore")
HYPOTHESIS_SETTINGS = hypothesis.settings(max_examples=40, derandomize=True, deadline=None, database=None)
GROUP_SIZES = st.integers(8, 60)
SEEDS = st.integers(0, 99)
SPLIT_SETTINGS = st.builds(
    SplitSettings,
    folds=st.integers(2, 5),
    validation_share=st.sampled_from([0, 0.15]),
    sites=st.sampled_from(["ignore", "stratify"]),
)


def make_subjects(case_count, control_count, site_count=3):
    counts = {"AD": case_count, "CN": control_count}
    return [
        Subject(f"{group}{index}", group, f"site{index % site_count}")
        for group in counts
        for index in range(counts[group])
    ]


@HYPOTHESIS_SETTINGS
@given(GROUP_SIZES, GROUP_SIZES, SPLIT_SETTINGS, SEEDS)
def test_assign_splits_stratifies_partitions_and_folds(case_count, control_count, settings, seed):
    subjects = make_subjects(case_count, control_count)
    assignments = assign_splits(subjects, settings, seed)
    for group, size in (("AD", case_count), ("CN", control_count)):
        group_assignments = [assignments[subject.key] for subject in subjects if subject.group == group]
        partitions = Counter(assignment.partition for assignment in group_assignments)
        folds = Counter(assignment.fold for assignment in group_assignments if assignment.partition != "test")
        assert abs(partitions["test"] - 0.15 * size) <= 0.5
        assert abs(partitions["validation"] - settings.validation_share * size) <= 0.6
        assert sorted(folds) == list(range(settings.folds))
        assert max(folds.values()) - min(folds.values()) <= 1
    assert all(
        (assignment.fold == TEST_FOLD) == (assignment.partition == "test")
        for assignment in assignments.values()
    )


@HYPOTHESIS_SETTINGS
@given(GROUP_SIZES, GROUP_SIZES, SPLIT_SETTINGS, st.sampled_from([{}, {"sites": "leave_out"}]), SEEDS, SEEDS)
def test_assign_splits_ignores_order_and_keeps_existing_assignments(
    case_count, control_count, settings, changes, seed, shuffle_seed
):
    settings, subjects = replace(settings, **changes), make_subjects(case_count, control_count, site_count=8)
    shuffled = random.Random(shuffle_seed).sample(subjects, len(subjects))
    assert assign_splits(shuffled, settings, seed) == assign_splits(subjects, settings, seed)
    initial = assign_splits(shuffled[: len(subjects) // 2], settings, seed)
    extended = assign_splits(shuffled[3:], settings, seed, initial)
    assert initial.items() <= extended.items()
    assert extended.keys() == {subject.key for subject in subjects}


def test_assign_splits_keeps_fractions_under_incremental_growth():
    subjects, assignments = make_subjects(40, 40), {}
    random.Random(0).shuffle(subjects)
    for count in range(1, len(subjects) + 1):
        assignments = assign_splits(subjects[:count], DEFAULTS, 0, assignments)
    counts = Counter((subject.group, assignments[subject.key].fold) for subject in subjects)
    assert counts["AD", TEST_FOLD] == counts["CN", TEST_FOLD] == 6
    assert set(counts.values()) == {6, 7}


def test_update_split_keeps_test_set_for_new_subjects_and_fold_count(tmp_path):
    def get_test_keys(assignments):
        return {key for key, assignment in assignments.items() if assignment.partition == "test"}

    path, subjects = tmp_path / "split.json", make_subjects(40, 40)
    write_split(path, make_subjects(14, 14), DEFAULTS, 0)
    write_split(path, subjects, DEFAULTS, 0)
    stored = update_split(subjects, DEFAULTS, 0, read_split(path))
    assert assign_splits(make_subjects(14, 14), DEFAULTS, 0).items() < stored.items()
    assert get_test_keys(stored) != get_test_keys(assign_splits(subjects, DEFAULTS, 0))
    refolded = update_split(subjects, replace(DEFAULTS, folds=3), 0, read_split(path))
    assert get_test_keys(refolded) == get_test_keys(stored)
    assert {assignment.fold for assignment in refolded.values()} == {TEST_FOLD, 0, 1, 2}
    assert get_test_keys(update_split(subjects, DEFAULTS, 1, read_split(path))) != get_test_keys(stored)


def test_assign_splits_balances_sites_when_stratified():
    subjects = make_subjects(60, 60)
    assignments = assign_splits(subjects, replace(DEFAULTS, sites="stratify"), 0)
    counts = Counter((subject.group, subject.site, assignments[subject.key].fold) for subject in subjects)
    assert {count for (*_, fold), count in counts.items() if fold == TEST_FOLD} == {3}
    assert (len(counts), set(counts.values())) == (2 * 3 * 6, {3, 4})


@HYPOTHESIS_SETTINGS
@given(st.integers(6, 30), SEEDS)
def test_assign_splits_keeps_each_site_in_one_fold(site_count, seed):
    settings = replace(DEFAULTS, sites="leave_out")
    subjects = make_subjects(90, 120, site_count)
    assignments = assign_splits(subjects, settings, seed, assign_splits(subjects[:100], settings, seed))
    assert len({(subject.site, assignments[subject.key].fold) for subject in subjects}) == site_count
    assert not find_missing_groups(
        [(subject.group, assignments[subject.key]) for subject in subjects], ["AD", "CN"], settings
    )
    assert (
        0.08 < sum(assignment.fold == TEST_FOLD for assignment in assignments.values()) / len(subjects) < 0.23
    )
