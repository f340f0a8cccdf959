"""The loss of a Bayesian logistic regression on a feature subset."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dposv
from scipy.special import expit, log_expit

from gashap.tabular.total_score import compute_feature_signs, compute_total_weights

# Every weight has a standard normal prior. A large constant input leaves the intercept almost unpenalized.
INTERCEPT_INPUT = 5.0
TOTAL_SCORE_STD = 20.0
MAX_NEWTON_STEPS = 50
TOLERANCE = 1e-3


class LogisticResult(NamedTuple):
    """The maximum a posteriori weights, and the Laplace approximation of the marginal likelihood."""

    weights: NDArray
    negative_log_marginal_likelihood: float


def fit_logistic_regression(inputs: NDArray, labels: NDArray, row_weights: NDArray) -> LogisticResult:
    """Fit a logistic regression with a standard normal prior by Newton's method.

    Parameters
    ----------
    inputs
        Shape (row_count, input_count). No intercept is added.
    labels, row_weights
        Each row's label (0 or 1), and the weight of its log-likelihood.
    """
    signed_inputs = inputs * (2.0 * labels - 1)[:, None]
    identity = np.eye(inputs.shape[1])
    weights, margins = np.zeros(inputs.shape[1]), np.zeros(len(inputs))
    loss = row_weights.sum() * np.log(2)
    for _ in range(MAX_NEWTON_STEPS):
        error_probabilities = expit(-margins)
        residuals = row_weights * error_probabilities
        negative_gradient = residuals @ signed_inputs - weights
        hessian = (signed_inputs.T * (residuals * (1 - error_probabilities))) @ signed_inputs + identity
        cholesky_factor, step, _ = dposv(hessian, negative_gradient)
        if step @ negative_gradient < TOLERANCE:
            break
        while True:
            candidate_weights = weights + step
            margins = signed_inputs @ candidate_weights
            candidate_loss = candidate_weights @ candidate_weights / 2 - row_weights @ log_expit(margins)
            if not candidate_loss > loss:
                break
            step /= 2
        weights, loss = candidate_weights, candidate_loss
    return LogisticResult(weights, loss + np.log(cholesky_factor.diagonal()).sum())


class LogisticLoss:
    """Maps a boolean feature mask to the negative log marginal likelihood per subject.

    Like cross-validation, the marginal likelihood penalizes uninformative features, but it needs only one
    fit, and is smooth where an error count is constant.

    Parameters
    ----------
    features
        Shape (row_count, feature_count).
    labels, subject_indices
        Each row's label (0 or 1) and subject index.
    total_score
        Whether the unit-weighted sum of the selected features is an additional input.
    """

    def __init__(
        self, features: NDArray, labels: NDArray, subject_indices: NDArray, total_score: bool
    ) -> None:
        centered = features - features.mean(axis=0)
        self._features = np.asfortranarray(centered / (centered.std(axis=0).max() or 1))
        self._labels = labels
        self._signs = compute_feature_signs(features, labels) * total_score
        # The rows of one subject are not independent observations.
        self._row_weights = 1 / np.bincount(subject_indices)[subject_indices]

    def __call__(self, feature_mask: NDArray) -> float:
        result = fit_logistic_regression(self._build_inputs(feature_mask), self._labels, self._row_weights)
        return result.negative_log_marginal_likelihood / self._row_weights.sum()

    def compute_feature_importances(self) -> NDArray:
        """Compute the variance that each feature contributes to the logit when all features are used."""
        inputs = self._build_inputs(np.ones(len(self._signs), bool))
        weights = fit_logistic_regression(inputs, self._labels, self._row_weights).weights
        total_weights = weights[-2] * compute_total_weights(self._features, self._signs, TOTAL_SCORE_STD)
        return (weights[:-2] + total_weights) ** 2 * self._features.var(axis=0)

    def compute_row_errors(self, feature_mask: NDArray, folds: NDArray) -> NDArray:
        """Compute each row's cross-validated 0-1 loss, given each row's fold index in `folds`."""
        inputs = self._build_inputs(feature_mask)
        logits = np.empty(len(inputs))
        for fold in np.unique(folds):
            is_train = folds != fold
            result = fit_logistic_regression(
                inputs[is_train], self._labels[is_train], self._row_weights[is_train]
            )
            logits[~is_train] = inputs[~is_train] @ result.weights
        return ((logits > 0) != self._labels).astype(float)

    def _build_inputs(self, feature_mask: NDArray) -> NDArray:
        """Stack the selected features, their total score and the constant intercept input."""
        features = self._features[:, feature_mask]
        inputs = np.full((len(features), features.shape[1] + 2), INTERCEPT_INPUT, order="F")
        inputs[:, :-2] = features
        inputs[:, -2] = features @ compute_total_weights(features, self._signs[feature_mask], TOTAL_SCORE_STD)
        return inputs
