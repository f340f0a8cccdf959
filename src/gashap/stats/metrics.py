"""Scores of a two-class classifier. A logit above zero predicts label 1."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

BOOTSTRAP_SAMPLE_COUNT = 2000
CONFIDENCE = 0.95


def compute_classification_scores(
    labels: ArrayLike, logits: ArrayLike, subjects: ArrayLike | None = None, seed: int = 0
) -> dict[str, Any]:
    """Accuracy, balanced accuracy, sensitivity, specificity, F-score, kappa, AUC and log-loss.

    The key `intervals` holds 95% bootstrap intervals. The bootstrap gives a small sample without errors an
    interval of zero width, so the intervals of the three proportions, of balanced accuracy and of any score
    that is 1 are widened to include Wilson's.

    Parameters
    ----------
    labels, logits
        Shape (row).
    subjects
        Shape (row): the unit of resampling. By default, each row is one.
    """
    labels, logits = np.asarray(labels).astype(bool), np.asarray(logits, dtype=float)
    indices = np.unique(np.arange(len(labels)) if subjects is None else subjects, return_inverse=True)[1]
    point_scores = _compute_weighted_scores(labels, logits, np.ones(len(labels)))
    scores = {name: float(value) for name, value in point_scores.items()}

    rng = np.random.default_rng(seed)
    subject_count = indices.max() + 1
    samples: list[list[float]] = []
    while len(samples) < BOOTSTRAP_SAMPLE_COUNT:
        weights = np.bincount(rng.integers(subject_count, size=subject_count), minlength=subject_count)[
            indices
        ]
        if weights[labels].any() and weights[~labels].any():
            samples.append(list(_compute_weighted_scores(labels, logits, weights).values()))
    bounds = np.quantile(samples, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2], axis=0).T
    intervals = dict(zip(scores, bounds.tolist(), strict=True))

    case_count, control_count = len(set(indices[labels])), len(set(indices[~labels]))
    effective_size = 4 * case_count * control_count / (case_count + control_count)
    sizes = {"accuracy": subject_count, "sensitivity": case_count, "specificity": control_count}
    sizes["balanced_accuracy"] = effective_size
    # Kappa runs from -1 to 1, so its interval is twice as wide.
    other_sizes = {"auc": effective_size, "f_score": effective_size, "kappa": effective_size / 2}
    sizes |= {name: size for name, size in other_sizes.items() if scores[name] == 1}
    for name, size in sizes.items():
        low, high = _compute_wilson_interval(scores[name], size)
        intervals[name] = [min(low, intervals[name][0]), max(high, intervals[name][1])]
    return {**scores, "n": len(labels), "intervals": intervals}


def compute_auc(labels: np.ndarray, logits: np.ndarray, weights: np.ndarray | float = 1.0) -> float:
    """The probability that a case has a higher logit than a control. Ties count one half."""
    ranks = np.unique(logits, return_inverse=True)[1]
    cases, controls = np.bincount(ranks, weights * (labels == 1)), np.bincount(ranks, weights * (labels == 0))
    return float(cases @ (np.cumsum(controls) - controls / 2) / (cases.sum() * controls.sum()))


def compute_log_losses(labels: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """The negative log-likelihood, in nats, of `labels` (row) under `logits` (..., row)."""
    return np.logaddexp(0, np.where(labels, -logits, logits))


def compute_balancing_weights(labels: np.ndarray, counts: np.ndarray | float = 1.0) -> np.ndarray:
    """Weights (row) in proportion to `counts` (row) that give each group a total of one half."""
    labels = np.asarray(labels).astype(int)
    weights = np.ones(len(labels)) * counts
    return weights / (2 * np.bincount(labels, weights)[labels])


def _compute_weighted_scores(labels: np.ndarray, logits: np.ndarray, weights: np.ndarray) -> dict[str, float]:
    fractions = weights / weights.sum()
    true_negative, false_positive, false_negative, true_positive = np.bincount(
        2 * labels + (logits > 0), fractions, minlength=4
    )
    positive, predicted_positive = true_positive + false_negative, true_positive + false_positive
    sensitivity, specificity = true_positive / positive, true_negative / (true_negative + false_positive)
    accuracy = np.average(labels == (logits > 0), weights=weights)
    chance_accuracy = positive * predicted_positive + (1 - positive) * (1 - predicted_positive)
    return {
        "accuracy": accuracy,
        "balanced_accuracy": (sensitivity + specificity) / 2,
        "sensitivity": sensitivity,
        "specificity": specificity,
        "f_score": 2 * true_positive / (positive + predicted_positive),
        "kappa": (accuracy - chance_accuracy) / (1 - chance_accuracy),
        "auc": compute_auc(labels, logits, weights),
        "log_loss": fractions @ compute_log_losses(labels, logits),
    }


def _compute_wilson_interval(proportion: float, size: float) -> tuple[float, float]:
    ratio = ndtri((1 + CONFIDENCE) / 2) ** 2 / size
    center = (proportion + ratio / 2) / (1 + ratio)
    half_width = np.sqrt(ratio * max(proportion * (1 - proportion), 0) + ratio**2 / 4) / (1 + ratio)
    return max(float(center - half_width), 0.0), min(float(center + half_width), 1.0)
