"""Statistics that test whether groups of rows are repeated measurements of subjects."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, stats

PERMUTATION_COUNT = 100
# Strict, because every column of a table may be tested.
MIN_Z_SCORE = 4.5
MAX_P_VALUE = 1e-6
NEIGHBOR_COUNT = 3


class IntraclassCorrelations(NamedTuple):
    """The label's correlation, and the mean and maximum over the features. Zero where not significant."""

    label: float
    mean_feature: float
    max_feature: float


def estimate_correlations(
    groups: NDArray, outcomes: NDArray, is_ordered: bool, thresholds: IntraclassCorrelations
) -> IntraclassCorrelations:
    """Estimate the intraclass correlations of `outcomes`, with a permutation test of each.

    Parameters
    ----------
    groups
        Each row's group index, consecutive from 0.
    outcomes
        Standardized values of shape (row_count, 1 + feature_count): the label, then the features.
    is_ordered
        Whether the groups are the sorted values of a number. Rows of one age also correlate, but so do
        those of adjacent ages, so only the deviation from the adjacent groups on both sides counts.
    thresholds
        If no correlation reaches its threshold, all are returned as zero without the permutation test.
    """
    sizes = np.bincount(groups)
    averaging_matrix = sparse.csr_array((1 / sizes[groups], (groups, np.arange(len(groups)))))
    repeated_groups = np.flatnonzero(sizes > 1)
    if is_ordered:
        repeated_groups = repeated_groups[(repeated_groups > 0) & (repeated_groups < len(sizes) - 1)]

    def compute_statistics(values: NDArray) -> NDArray:
        means = averaging_matrix @ values
        mean_variances = (averaging_matrix @ values**2 - means**2)[repeated_groups] / (
            sizes[repeated_groups, None] - 1
        )
        lower_means = upper_means = np.zeros(1)
        if is_ordered:
            sums = np.vstack([np.zeros(means.shape[1]), means.cumsum(axis=0)])
            start = np.maximum(repeated_groups - NEIGHBOR_COUNT, 0)
            stop = np.minimum(repeated_groups + 1 + NEIGHBOR_COUNT, len(sizes))
            lower_means = (sums[repeated_groups] - sums[start]) / (repeated_groups - start)[:, None]
            upper_means = (sums[stop] - sums[repeated_groups + 1]) / (stop - repeated_groups - 1)[:, None]
        deviation_products = (means[repeated_groups] - lower_means) * (means[repeated_groups] - upper_means)
        label_statistic, *feature_statistics = (deviation_products - mean_variances).mean(axis=0)
        return np.array(
            [label_statistic, np.mean(feature_statistics or [0]), max(feature_statistics, default=0)]
        )

    observed_statistics = compute_statistics(outcomes)
    if (observed_statistics < thresholds).all():
        return IntraclassCorrelations(0, 0, 0)
    rng = np.random.default_rng(0)
    null_statistics = np.array(
        [compute_statistics(rng.permutation(outcomes)) for _ in range(PERMUTATION_COUNT)]
    )
    is_significant = observed_statistics > null_statistics.mean(0) + MIN_Z_SCORE * null_statistics.std(0)
    return IntraclassCorrelations(*np.where(is_significant, observed_statistics, 0))


def compute_log_likelihood_gain(groups: NDArray, outcomes: NDArray) -> float:
    """Compute the gain in Gaussian log-likelihood of the standardized `outcomes` from group means."""
    sizes = np.bincount(groups)
    repeat_count = len(groups) - len(sizes)
    sums = sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups))))) @ outcomes
    variances = ((outcomes - (sums / sizes[:, None])[groups]) ** 2).sum(axis=0) / repeat_count
    return float(-repeat_count * np.log(variances.clip(0.01, 1)).sum() / 2)


def has_visit_index(groups: NDArray, columns: Iterable[NDArray]) -> bool:
    """Test whether one of the integer-coded `columns` repeats within groups far less often than by chance."""
    pair_count = _count_pairs(np.bincount(groups))
    for codes in columns:
        probability = compute_collision_probability(codes)
        if (1 - probability) ** pair_count >= MAX_P_VALUE:
            continue
        collision_count = _count_pairs(np.unique(groups * (codes.max() + 1) + codes, return_counts=True)[1])
        is_rare = collision_count <= 0.1 * pair_count * probability
        if is_rare and stats.binom.cdf(collision_count, pair_count, probability) < MAX_P_VALUE:
            return True
    return False


def has_equal_sizes(groups: NDArray) -> bool:
    """Test whether most groups have one size, as under a study protocol but not under random sampling."""
    sizes = np.bincount(groups)
    modal_count = np.bincount(sizes)[2:].max()
    # No Poisson count above 1 has a probability over 0.4, even where groups of size 0 are unobserved.
    return bool(stats.binom.sf(modal_count - 1, len(sizes), 0.4) < MAX_P_VALUE)


def compute_collision_probability(codes: NDArray) -> float:
    """Compute the probability that two different rows have the same entry in `codes`."""
    return _count_pairs(np.bincount(codes)) / max(len(codes) * (len(codes) - 1) // 2, 1)


def _count_pairs(sizes: NDArray) -> int:
    return int(sizes @ (sizes - 1)) // 2
