"""Stratified assignment to cross-validation folds."""

from collections import defaultdict
from collections.abc import Hashable, Iterable

Stratum = tuple[Hashable, ...]


def assign_balanced_folds(
    strata: Iterable[Stratum], fold_count: int, assigned: Iterable[tuple[Stratum, int]] = ()
) -> list[int]:
    """Assign each subject in turn to the fold that has the fewest of its stratum.

    scikit-learn's StratifiedGroupKFold balances rows and not subjects, and cannot extend an assignment.

    Parameters
    ----------
    strata
        For each subject, in the order of assignment: its class, then any subdivisions, as `(group, site)`.
        Ties go to the fold with the fewest of the subdivision, then the smallest fold, then the first.
    assigned
        The stratum and fold of each subject that already has a fold.

    Returns
    -------
    The fold of each subject of `strata`, from 0.
    """
    counts: dict[Stratum, list[int]] = defaultdict(lambda: [0] * fold_count)

    def get_counters(stratum: Stratum) -> list[list[int]]:
        return [counts[stratum[:depth]] for depth in (*range(1, len(stratum) + 1), 0)]

    for stratum, fold in assigned:
        for counter in get_counters(stratum):
            counter[fold] += 1
    folds = []
    for stratum in strata:
        counters = get_counters(stratum)
        folds.append(min(zip(*counters, range(fold_count), strict=True))[-1])
        for counter in counters:
            counter[folds[-1]] += 1
    return folds
