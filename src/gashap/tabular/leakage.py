"""Detection of label leakage in a single column, with a minimum description length test against chance."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr, gammaln
from sklearn.metrics import balanced_accuracy_score
from sklearn.tree import DecisionTreeClassifier

from gashap.tabular.columns import Column
from gashap.tabular.folds import encode_subjects

# Random labels are compressed by this many bits with a probability below 2**-7 = 1/128.
MIN_COMPRESSION_BITS = 7
LOOKUP_TABLE_BITS = 2
# The fraction of each class whose values also occur in other subjects. From this coverage, the lookup table
# is also scored on those rows alone, so that the remaining rows cannot mask a leak.
MIN_LOOKUP_COVERAGE = 0.8


def compute_subset_bits(item_count: float, subset_size: float) -> float:
    """Compute the description length of a subset in bits: log2 of the binomial coefficient."""
    log_subset_count = (
        gammaln(item_count + 1) - gammaln(subset_size + 1) - gammaln(item_count - subset_size + 1)
    )
    return float(log_subset_count / np.log(2))


def compute_compression_bits(
    labels: NDArray, predictions: NDArray, rule_bits: float, subject_count: int
) -> float:
    """Compute the bits saved by encoding the labels as a rule and its errors, instead of directly.

    With few subjects and many columns some rule always fits the labels, but it does not compress them.

    Parameters
    ----------
    labels, predictions
        Each row's true class and the class that the rule predicts, as 0 or 1.
    rule_bits
        The description length of the rule.
    """
    label_bits = subject_count * entr([labels.mean(), 1 - labels.mean()]).sum() / np.log(2)
    error_bits = compute_subset_bits(subject_count, subject_count * np.mean(labels != predictions))
    return label_bits - rule_bits - error_bits


def score_single_column(column: Column, values: NDArray, labels: NDArray, subjects: NDArray) -> float:
    """Return the best balanced accuracy of a lookup table, a threshold or an interval on one column.

    A classifier that compresses the labels by less than `MIN_COMPRESSION_BITS` scores 0.5.

    Parameters
    ----------
    values, labels, subjects
        One entry per row. NaN counts as a value: a test that only patients took also leaks the label.
    """
    levels = np.unique(values, return_inverse=True)[1]
    level_count, subject_indices = levels.max() + 1, encode_subjects(subjects, len(labels))

    def score_predictions(
        predictions: NDArray, rule_bits: float, rows: NDArray | slice = slice(None)
    ) -> float:
        subject_count = len(np.unique(subject_indices[rows]))
        compression_bits = compute_compression_bits(labels[rows], predictions[rows], rule_bits, subject_count)
        if compression_bits < MIN_COMPRESSION_BITS:
            return 0.5
        return balanced_accuracy_score(labels[rows], predictions[rows])

    # A lookup table has one parameter per value, so it is scored by leave-one-subject-out cross-validation.
    predictions, is_covered = _cross_validate_lookup(levels, labels, subject_indices)
    pooled_levels = np.where(is_covered, levels, level_count)
    pooled_predictions = _cross_validate_lookup(pooled_levels, labels, subject_indices)[0]
    scores = [score_predictions(pooled_predictions, LOOKUP_TABLE_BITS)]
    if min(is_covered[labels == label].mean() for label in (0, 1)) >= MIN_LOOKUP_COVERAGE:
        scores.append(score_predictions(predictions, LOOKUP_TABLE_BITS, is_covered))
    if not column.levels and level_count > 2:
        ranks = np.where(np.isnan(values), np.nan, levels)[:, None]
        for leaf_count in (2, 3):
            tree = DecisionTreeClassifier(max_leaf_nodes=leaf_count, class_weight="balanced", random_state=0)
            rule_bits = (leaf_count - 1) * np.log2(level_count) + 1
            scores.append(score_predictions(tree.fit(ranks, labels).predict(ranks), rule_bits))
    return max(scores)


def _cross_validate_lookup(
    levels: NDArray, labels: NDArray, subject_indices: NDArray
) -> tuple[NDArray, NDArray]:
    """Predict each row from the other subjects' rows at its level, and mark the rows that have any."""
    pair_indices = np.unique(levels * (subject_indices.max() + 1) + subject_indices, return_inverse=True)[1]
    negative_fractions, positive_fractions = (
        (np.bincount(levels, in_class)[levels] - np.bincount(pair_indices, in_class)[pair_indices])
        / in_class.sum()
        for in_class in (labels == 0, labels == 1)
    )
    return positive_fractions > negative_fractions, positive_fractions + negative_fractions > 0
