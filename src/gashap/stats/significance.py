"""The stratified rank test that cross-validated scores must pass. It imports no numerical library."""

import math
from collections.abc import Iterable

SIGNIFICANCE = 0.01
# Two folds train on each other, so a chance similarity between two of their subjects counts twice.
# That doubles the variance of the AUC under the null hypothesis.
CROSS_VALIDATION_INFLATION = 2


def compute_rank_test_p(auc: float, strata: Iterable[tuple[int, int]]) -> float:
    """The one-sided p of `auc`, the AUC over the pairs of a case and a control within a stratum.

    Parameters
    ----------
    strata
        The number of cases and the number of controls in each stratum.
    """
    pair_count = variance = 0.0
    for case_count, control_count in strata:
        pair_count += case_count * control_count
        variance += case_count * control_count * (case_count + control_count + 1) / 12
    if not pair_count:
        return 1.0
    return compute_out_of_fold_p((auc - 0.5) * pair_count / math.sqrt(variance))


def compute_out_of_fold_p(z: float) -> float:
    """The one-sided p of a statistic `z` that would be standard normal if the folds were independent."""
    return math.erfc(z / math.sqrt(2 * CROSS_VALIDATION_INFLATION)) / 2
