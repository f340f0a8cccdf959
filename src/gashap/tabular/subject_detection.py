"""Scoring groupings of a table's rows as candidates for subjects with repeated measurements."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import rankdata

from gashap.tabular import grouping_statistics
from gashap.tabular.columns import split_words
from gashap.tabular.groupings import MIN_GROUP_COUNT, Grouping
from gashap.tabular.identifiers import MIN_ID_COUNT, is_id_name, is_subject_name

AMBIGUOUS_SCORE, CERTAIN_SCORE = 1, 2
MAX_FEATURES = 60
# Group sizes are weighted by rows. Above this size, a group is more often a site than a subject.
MAX_SUBJECT_ROWS = 12
# Above this size, a single criterion is typical of a balanced design or of a code that leaks the label.
MAX_SINGLE_CRITERION_ROWS = 6
MODERATE_CORRELATION, LABEL_CORRELATION, STRONG_CORRELATION, CONSTANT_CORRELATION = 0.15, 0.4, 0.5, 0.8
# The values of small sites with batch effects resemble those of subjects, so these words lower the score.
COVARIATE_WORDS = {
    *("age", "year", "country", "region", "city"),
    *("site", "centre", "center", "clinic", "hospital", "institution", "scanner", "batch"),
}


class SubjectCandidate(NamedTuple):
    """A grouping whose groups may be subjects, with its score and the statistics that rank it."""

    grouping: Grouping
    score: int
    group_count: int
    log_likelihood_gain: float


def score_groupings(
    groupings: Sequence[Grouping], features: Sequence[Grouping], labels: NDArray, row_indices: NDArray
) -> list[SubjectCandidate]:
    """Return a candidate for each of the `groupings` that scores at least `AMBIGUOUS_SCORE`.

    Parameters
    ----------
    features, labels
        The feature columns and each row's label, whose intraclass correlations are tested.
    row_indices
        The rows to use.
    """
    feature_indices = np.unique(
        np.linspace(0, len(features) - 1, min(MAX_FEATURES, len(features))).astype(int)
    )
    features = [features[index] for index in sorted({*range(min(10, len(features))), *feature_indices})]
    outcomes = {feature.column: _encode_feature(feature, labels, row_indices) for feature in features}
    candidates = []
    for grouping in groupings:
        is_present = grouping.codes[row_indices] >= 0
        groups = np.unique(grouping.codes[row_indices][is_present], return_inverse=True)[1]
        sizes = np.bincount(groups)
        if is_present.mean() < 0.5 or len(sizes) < MIN_GROUP_COUNT or len(sizes) == len(groups):
            continue
        other_outcomes = [
            outcome for name, outcome in outcomes.items() if name != grouping.column and outcome.any()
        ]
        values = _standardize_columns(np.column_stack([labels[row_indices], *other_outcomes])[is_present])
        index_columns = [feature.codes + 1 for feature in features if feature.column != grouping.column]
        if grouping.suffix_codes is not None:
            index_columns.append(grouping.suffix_codes)
        score = _score_grouping(
            grouping, groups, values, [codes[row_indices[is_present]] for codes in index_columns]
        )
        if score >= AMBIGUOUS_SCORE:
            gain = grouping_statistics.compute_log_likelihood_gain(groups, values)
            candidates.append(SubjectCandidate(grouping, score, len(sizes), gain))
    return candidates


def select_candidate(candidates: Sequence[SubjectCandidate]) -> SubjectCandidate:
    """Select the most ID-like candidate among those with a log-likelihood gain near the maximum.

    The gain alone is insufficient: a per-subject measurement, such as weight, gains almost as much as the ID.
    """
    best_gain = max(candidate.log_likelihood_gain for candidate in candidates)
    return max(
        (candidate for candidate in candidates if candidate.log_likelihood_gain >= 0.8 * best_gain),
        key=lambda candidate: (
            is_id_name(candidate.grouping.column),
            candidate.grouping.kind == "code",
            candidate.grouping.kind not in ("decimal", "date"),
            round(candidate.log_likelihood_gain, 3),
        ),
    )


def _score_grouping(
    grouping: Grouping, groups: NDArray, outcomes: NDArray, index_columns: list[NDArray]
) -> int:
    """Add 1 for each independent criterion of a subject ID, and subtract 1 for each of a feature."""
    sizes = np.bincount(groups)
    is_full_cell = grouping.pattern is None
    if is_full_cell and len(sizes) >= MIN_ID_COUNT and is_subject_name(grouping.column):
        return CERTAIN_SCORE + 1
    group_size = (sizes**2).sum() / len(groups)
    is_small = group_size <= MAX_SUBJECT_ROWS
    score = 0
    if is_full_cell and is_small and grouping.kind == "code" and grouping.codes.min() >= 0:
        # A code that seldom repeats is an ID, though its repeats are too few for a statistical test.
        score += int(len(sizes) > 0.5 * len(groups)) + int(len(sizes) >= 0.8 * len(groups))
    if np.count_nonzero(sizes > 1) < MIN_GROUP_COUNT:
        return score

    thresholds = grouping_statistics.IntraclassCorrelations(
        LABEL_CORRELATION, MODERATE_CORRELATION, CONSTANT_CORRELATION
    )
    correlations = grouping_statistics.estimate_correlations(
        groups, outcomes, grouping.is_numeric, thresholds
    )
    if len(sizes) < MIN_ID_COUNT:
        is_nested = correlations.label >= CONSTANT_CORRELATION and correlations.mean_feature >= 0.3
        return AMBIGUOUS_SCORE if is_nested else 0
    is_label_clustered = correlations.label >= LABEL_CORRELATION
    score += int(is_label_clustered) + int(correlations.mean_feature >= STRONG_CORRELATION)
    score += int(
        correlations.mean_feature >= MODERATE_CORRELATION
        or (is_small and grouping.kind == "integer" and correlations.max_feature >= CONSTANT_CORRELATION)
    )
    if is_small:
        score += int(
            grouping_statistics.has_visit_index(groups, index_columns)
            or grouping_statistics.has_equal_sizes(groups)
        )
    if (
        score == 1
        and group_size > MAX_SINGLE_CRITERION_ROWS
        and correlations.mean_feature < MODERATE_CORRELATION
    ):
        return 0
    score -= int(not is_small) + int(grouping.kind not in ("code", "integer"))
    if COVARIATE_WORDS.intersection(split_words(grouping.column)):
        return min(score - 1, AMBIGUOUS_SCORE) if is_label_clustered else 0
    return min(score, AMBIGUOUS_SCORE) if grouping.kind in ("decimal", "date") else score


def _encode_feature(feature: Grouping, labels: NDArray, row_indices: NDArray) -> NDArray:
    """Return ranks, or the indicator of the modal level, minus the class means that the label explains."""
    codes, labels = feature.codes[row_indices], labels[row_indices]
    is_present = codes >= 0
    values = np.zeros(len(row_indices))
    if is_present.any():
        present_codes = codes[is_present]
        encoded = (
            rankdata(present_codes)
            if feature.is_numeric
            else present_codes == np.bincount(present_codes).argmax()
        )
        # An indicator of a few rows would only add noise.
        if feature.is_numeric or 0.1 <= encoded.mean() <= 0.9:
            values[is_present] = encoded - pd.Series(encoded).groupby(labels[is_present]).transform("mean")
    return values


def _standardize_columns(values: NDArray) -> NDArray:
    standard_deviations = values.std(axis=0)
    return (values - values.mean(axis=0)) / np.where(standard_deviations > 0, standard_deviations, 1)
