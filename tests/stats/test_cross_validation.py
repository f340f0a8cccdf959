import numpy as np
import pytest

from gashap.stats.cross_validation import assign_balanced_folds


def generate_strata(rng):
    """The (group, site) of up to 80 subjects, in random order and with unequal groups."""
    subject_count = rng.integers(1, 81)
    groups, sites = rng.choice(["AD", "CN"], subject_count, p=[0.3, 0.7]), rng.integers(3, size=subject_count)
    return list(zip(groups.tolist(), sites.tolist(), strict=True))


@pytest.mark.parametrize("seed", range(3))
def test_assign_balanced_folds_balances_each_group_to_within_one_subject(seed):
    rng = np.random.default_rng(seed)
    for fold_count in rng.integers(2, 8, 20).tolist():
        strata = generate_strata(rng)
        folds, groups = np.array(assign_balanced_folds(strata, fold_count)), np.array(strata)[:, 0]
        assert set(folds) <= set(range(fold_count))
        for group in set(groups):
            assert np.ptp(np.bincount(folds[groups == group], minlength=fold_count)) <= 1


@pytest.mark.parametrize("seed", range(3))
def test_assign_balanced_folds_balances_sites_and_fold_sizes_for_sorted_strata(seed):
    rng = np.random.default_rng(seed)
    for fold_count in rng.integers(2, 8, 20).tolist():
        strata = sorted(generate_strata(rng))
        folds = np.array(assign_balanced_folds(strata, fold_count))
        assert np.ptp(np.bincount(folds, minlength=fold_count)) <= 1
        for stratum in set(strata):
            is_member = [other == stratum for other in strata]
            assert np.ptp(np.bincount(folds[is_member], minlength=fold_count)) <= 1


@pytest.mark.parametrize("seed", range(3))
def test_assign_balanced_folds_extends_assignment_like_single_pass(seed):
    rng = np.random.default_rng(seed)
    for fold_count in rng.integers(2, 8, 20).tolist():
        strata = generate_strata(rng)
        expected, assigned_count = assign_balanced_folds(strata, fold_count), rng.integers(len(strata))
        assigned = zip(strata[:assigned_count], expected[:assigned_count], strict=True)
        assert (
            assign_balanced_folds(strata[assigned_count:], fold_count, assigned) == expected[assigned_count:]
        )


def test_assign_balanced_folds_breaks_ties_by_site_then_fold_size_then_index():
    assigned = [(("AD", "a"), 0), (("AD", "b"), 1), (("CN", "b"), 1)]
    assert assign_balanced_folds([("AD", "a")], 2, assigned) == [1]
    assert assign_balanced_folds([("AD", "a")], 2, [(("CN", "a"), 0)]) == [1]
    assert assign_balanced_folds([("AD", "a")], 2) == [0]
