"""The loss of a Gaussian process on a feature subset: the `kernel` fitness.

Like nearest neighbors, it models nonlinear boundaries and interactions. Unlike their error count, its
marginal likelihood is smooth, so a search on a small table overfits less. Its time is cubic in the row count.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import spotrf, strtrs

# Relative to the signal variance.
NOISE_VARIANCE = 0.1
# Keeps denormal numbers, which are very slow, out of the Cholesky factorization.
MIN_EXPONENT = -15


class GaussianProcessLoss:
    """Maps a boolean feature mask to the negative log marginal likelihood per row, up to a constant.

    The labels are regression targets. The kernel is squared-exponential, and its squared length scale is
    proportional to the total variance of the selected features.

    Parameters
    ----------
    features
        Shape (row_count, feature_count).
    labels, subject_indices
        Each row's label (0 or 1) and subject index.
    """

    def __init__(self, features: NDArray, labels: NDArray, subject_indices: NDArray) -> None:
        self._features = (features - features.mean(axis=0)).astype(np.float32)
        self._labels = labels
        self._targets = ((labels - labels.mean()) / (labels.std() or 1)).astype(np.float32)
        # A random intercept per subject, so that features that only identify subjects do not lower the loss.
        is_same_subject = subject_indices[:, None] == subject_indices
        is_repeated = is_same_subject.sum(axis=1) > 1
        noise_covariance = NOISE_VARIANCE * np.eye(len(labels)) + is_same_subject * is_repeated
        self._noise_covariance = noise_covariance.astype(np.float32)

    def __call__(self, feature_mask: NDArray) -> float:
        covariance = self._compute_covariance(feature_mask)
        cholesky_factor = spotrf(covariance.T, lower=True, clean=False, overwrite_a=True)[0]
        whitened_targets = strtrs(cholesky_factor, self._targets, lower=True)[0]
        return float(np.log(np.mean(whitened_targets**2)) / 2 + np.log(cholesky_factor.diagonal()).mean())

    def compute_row_errors(self, feature_mask: NDArray, folds: NDArray) -> NDArray:
        """Compute each row's cross-validated 0-1 loss, given each row's fold index in `folds`."""
        covariance = self._compute_covariance(feature_mask)
        predictions = np.empty(len(folds))
        for fold in np.unique(folds):
            is_train = folds != fold
            mean = self._labels[is_train].mean()
            weights = np.linalg.solve(covariance[is_train][:, is_train], self._labels[is_train] - mean)
            predictions[~is_train] = mean + covariance[~is_train][:, is_train] @ weights
        return ((predictions > 0.5) != self._labels).astype(float)

    def _compute_covariance(self, feature_mask: NDArray) -> NDArray:
        features = self._features[:, feature_mask]
        squared_norms = (features**2).sum(axis=1)
        bandwidth = squared_norms.mean() or np.float32(1)
        # [x, |x|^2, 1] . [2q, -1, -|q|^2] is the negative squared distance.
        ones = np.ones_like(squared_norms)
        exponents = np.column_stack([features, squared_norms, ones]) @ (
            np.vstack([2 * features.T, -ones, -squared_norms]) / bandwidth
        )
        covariance = np.exp(np.maximum(exponents, MIN_EXPONENT, out=exponents), out=exponents)
        covariance += self._noise_covariance
        return covariance
