"""Search for a simple rule that reproduces the label: a thresholded weighted sum or a decision tree."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import balanced_accuracy_score
from sklearn.tree import DecisionTreeClassifier

from gashap.tabular.dataset import Dataset
from gashap.tabular.encoding import MISSING_LEVEL, fit_encodings
from gashap.tabular.folds import sample_rows
from gashap.tabular.leakage import MIN_COMPRESSION_BITS, compute_compression_bits, compute_subset_bits
from gashap.tabular.logistic import INTERCEPT_INPUT, fit_logistic_regression

MAX_ROWS = 3000
MAX_TERMS = 80
MAX_LEAVES = 8
MAX_INTEGER_WEIGHT = 5
MAX_REAL_WEIGHT_COUNT = 5
MAX_HILL_CLIMBING_STEPS = 10
# Scaling the standardized terms up weakens the prior, since a rule separates the classes sharply.
INPUT_SCALE = 3.0


class Term(NamedTuple):
    """A numeric column, or the indicator of one `level` of a categorical column."""

    column_index: int
    name: str
    level: str | None = None

    def __str__(self) -> str:
        return self.name if self.level is None else f"[{self.name} is {self.level}]"

    def format_condition(self, is_above: bool, threshold: float) -> str:
        """Format the condition that the term is above `threshold`, or that it is not."""
        if self.level is None:
            return f"{self.name} {'>' if is_above else '<='} {threshold:.6g}"
        return f"{self.name} is {'' if is_above else 'not '}{self.level}"


class Rule(NamedTuple):
    """A candidate rule. `predict` maps term values of shape (row_count, term_count) to labels."""

    text: str
    term_indices: list[int]
    description_bits: float
    predict: Callable[[NDArray], NDArray]


def find_label_rule(dataset: Dataset, min_accuracy: float) -> dict[str, Any] | None:
    """Find a rule that compresses the labels and reaches the balanced accuracy `min_accuracy`.

    Returns
    -------
    The rule's `text`, its `columns`, and its `agreement` with the label on the `rows` that have all of those
    columns; or None. Exact rules are preferred, then those with the greatest compression.
    """
    terms, values = _select_terms(dataset)
    if not terms:
        return None
    sample_indices = sample_rows(dataset.labels, MAX_ROWS, seed=0)
    sample = (terms, values[sample_indices], dataset.labels[sample_indices])
    candidates = []
    for rule in (*_generate_sum_rules(*sample), *_generate_tree_rules(*sample)):
        column_indices = sorted({terms[index].column_index for index in rule.term_indices})
        # The label may have been computed from values that are now missing.
        is_complete = ~np.isnan(dataset.values[:, column_indices]).any(axis=1)
        labels, predictions = dataset.labels[is_complete], rule.predict(values[is_complete])
        if len(np.unique(labels)) < 2 or balanced_accuracy_score(labels, predictions) < min_accuracy:
            continue
        subject_count = len(np.unique(dataset.subjects[is_complete]))
        compression_bits = compute_compression_bits(labels, predictions, rule.description_bits, subject_count)
        record = {
            "text": rule.text,
            "columns": [dataset.column_names[index] for index in column_indices],
            "agreement": float(np.mean(labels == predictions)),
            "rows": len(labels),
        }
        if compression_bits >= MIN_COMPRESSION_BITS:
            candidates.append(((record["agreement"] == 1, compression_bits), record))
    return max(candidates, key=lambda candidate: candidate[0])[1] if candidates else None


def _select_terms(dataset: Dataset) -> tuple[list[Term], NDArray]:
    """Return the terms most correlated with the label, and their unscaled values, one column per term."""
    terms, term_values = [], []
    encodings = fit_encodings(dataset.columns, dataset.values)
    for index, (column, encoding) in enumerate(zip(dataset.columns, encodings, strict=True)):
        imputed_values = np.nan_to_num(
            dataset.values[:, index], nan=MISSING_LEVEL if encoding.levels else encoding.fill
        )
        if not column.levels:
            terms.append(Term(index, column.name))
            term_values.append(imputed_values)
        for level in encoding.levels or range(1, len(column.levels)):
            if level != MISSING_LEVEL:
                terms.append(Term(index, column.name, column.levels[level]))
                term_values.append((imputed_values == level).astype(float))
    correlations = np.array(
        [abs(np.corrcoef(values, dataset.labels)[0, 1]) if np.ptp(values) else 0 for values in term_values]
    )
    term_count = min(MAX_TERMS, np.count_nonzero(correlations))
    selected_indices = np.sort(np.argsort(-correlations, kind="stable")[:term_count])
    return [terms[index] for index in selected_indices], np.array(term_values)[selected_indices].T


def _generate_sum_rules(terms: list[Term], values: NDArray, labels: NDArray) -> Iterator[Rule]:
    """Round the weights along a backward elimination, and refine the best integer weights locally."""

    def score_weights(weights: NDArray) -> float:
        sums = values @ weights
        predictions = sums > _find_best_threshold(sums, labels)[0]
        return compute_compression_bits(labels, predictions, _compute_sum_bits(weights, sums), len(labels))

    integer_weights, real_weights = [], []
    for weights in _run_backward_elimination(values, labels):
        relative_weights = weights / np.abs(weights).max()
        integer_weights.append(np.sign(weights))
        integer_weights += [np.round(scale * relative_weights) for scale in range(1, MAX_INTEGER_WEIGHT + 1)]
        if np.count_nonzero(weights) <= MAX_REAL_WEIGHT_COUNT:
            real_weights.append(np.array([float(f"{weight:.3g}") for weight in relative_weights]))
    best_weights = (
        sorted(np.unique(integer_weights, axis=0), key=score_weights)[-3:] if integer_weights else []
    )
    refined_weights = [_run_hill_climbing(weights, score_weights) for weights in best_weights]
    for weights in (*refined_weights, *best_weights, *real_weights):
        yield _build_sum_rule(terms, weights, values @ weights, labels)


def _build_sum_rule(terms: list[Term], weights: NDArray, sums: NDArray, labels: NDArray) -> Rule:
    threshold, min_positive_sum = _find_best_threshold(sums, labels)
    term_indices = np.flatnonzero(weights).tolist()
    summands = [
        f"{'-' if weights[index] < 0 else '+'} {abs(weights[index]):g} * ".replace(" 1 * ", " ")
        + str(terms[index])
        for index in term_indices
    ]
    comparison = f">= {min_positive_sum:g}" if (sums % 1 == 0).all() else f"> {threshold:.6g}"
    return Rule(
        f"{' '.join(summands).removeprefix('+ ')} {comparison}",
        term_indices,
        _compute_sum_bits(weights, sums),
        partial(_apply_sum_rule, weights=weights, threshold=threshold),
    )


def _apply_sum_rule(values: NDArray, weights: NDArray, threshold: float) -> NDArray:
    return values @ weights > threshold


def _run_backward_elimination(values: NDArray, labels: NDArray) -> Iterator[NDArray]:
    """Yield the weights of logistic regressions on successively fewer terms, for the unscaled `values`."""
    scales = INPUT_SCALE / np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), np.inf)
    scaled_values = (values - values.mean(axis=0)) * scales
    intercept_inputs = np.full(len(values), INPUT_SCALE * INTERCEPT_INPUT)
    active_indices = np.flatnonzero(scales)
    while len(active_indices):
        inputs = np.column_stack([scaled_values[:, active_indices], intercept_inputs])
        weights = fit_logistic_regression(inputs, labels, np.ones(len(labels))).weights[:-1]
        if weights.any():
            yield np.bincount(active_indices, weights, len(scales)) * scales
        active_indices = np.delete(active_indices, np.abs(weights).argmin())


def _run_hill_climbing(weights: NDArray, score_weights: Callable[[NDArray], float]) -> NDArray:
    """Change one weight by 1 per step, while that increases `score_weights`."""
    steps = np.vstack([np.zeros(len(weights)), np.eye(len(weights)), -np.eye(len(weights))])
    for _ in range(MAX_HILL_CLIMBING_STEPS):
        best_neighbor = max((neighbor for neighbor in weights + steps if neighbor.any()), key=score_weights)
        if (best_neighbor == weights).all():
            break
        weights = best_neighbor
    return weights


def _find_best_threshold(sums: NDArray, labels: NDArray) -> tuple[float, float]:
    """Return the threshold with the fewest errors, and the minimum of the `sums` above it."""
    distinct_sums, ranks = np.unique(sums.round(9), return_inverse=True)
    if len(distinct_sums) == 1:
        return distinct_sums[0], distinct_sums[0]
    index = int(np.bincount(ranks, 2 * labels - 1).cumsum()[:-1].argmin())
    return distinct_sums[index : index + 2].mean(), distinct_sums[index + 1]


def _compute_sum_bits(weights: NDArray, sums: NDArray) -> float:
    """Compute the description length of a sum rule: its terms, their weights and the threshold."""
    magnitudes = np.abs(weights[weights != 0])
    bits_per_weight = np.log2(2 * magnitudes.max()) if (magnitudes % 1 == 0).all() else np.log2(2000)
    term_bits = compute_subset_bits(len(weights), len(magnitudes))
    return term_bits + len(magnitudes) * bits_per_weight + np.log2(len(sums))


def _generate_tree_rules(terms: list[Term], values: NDArray, labels: NDArray) -> Iterator[Rule]:
    for leaf_count in range(2, MAX_LEAVES + 1):
        tree = DecisionTreeClassifier(max_leaf_nodes=leaf_count, random_state=0).fit(values, labels)
        term_indices = tree.tree_.feature[tree.tree_.feature >= 0].tolist()
        bits = sum(np.log2(len(terms) * len(np.unique(values[:, index]))) + 1 for index in term_indices)
        text = " or ".join(f"({path})" for path in _format_positive_paths(tree.tree_, terms))
        yield Rule(text, term_indices, bits, tree.predict)


def _format_positive_paths(
    tree: Any, terms: list[Term], node: int = 0, conditions: tuple[str, ...] = ()
) -> Iterator[str]:
    """Yield the conjunction of conditions for each leaf below `node` that predicts class 1."""
    if tree.feature[node] < 0:
        if tree.value[node].argmax() == 1:
            yield " and ".join(conditions)
        return
    for is_above, child in ((False, tree.children_left[node]), (True, tree.children_right[node])):
        condition = terms[tree.feature[node]].format_condition(is_above, tree.threshold[node])
        yield from _format_positive_paths(tree, terms, child, (*conditions, condition))
