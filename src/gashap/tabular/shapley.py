"""SHAP values of a network's log odds, with the features that encode one column as one group."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gashap.tabular.network import apply_activation, compute_logits, compute_preactivations

# Rounded up to a multiple of the background's row count. Each permutation is also evaluated in reverse.
MIN_PERMUTATION_COUNT = 200
BATCH_SIZE = 8


def estimate_shap_values(
    layers: Sequence[NDArray],
    rectified: bool,
    features: NDArray,
    background: NDArray,
    column_indices: NDArray,
    seed: int = 0,
) -> tuple[NDArray, float]:
    """Estimate interventional SHAP values by antithetic sampling of column permutations.

    This is the estimator of shap's PermutationExplainer. Here the first layer needs only a cumulative sum per
    row, and a job need not compile shap's kernels. A row's values do not depend on the other rows.

    Parameters
    ----------
    layers, rectified
        The network; see `gashap.tabular.network`.
    features, background
        The rows to explain and the reference rows, each with `feature_count` columns.
    column_indices
        For each feature, the index of the column that it encodes.

    Returns
    -------
    shap_values
        Shape (row_count, column_count), in log odds.
    base_value
        The background's mean log odds. Its sum with a row's SHAP values is that row's log odds.
    """
    rng = np.random.default_rng(seed)
    column_count = int(column_indices.max()) + 1
    references = np.tile(background, (-(-MIN_PERMUTATION_COUNT // len(background)), 1))
    permutations = rng.random((len(references), column_count)).argsort(axis=1)
    references = np.vstack([references, references])
    permutations = np.vstack([permutations, permutations[:, ::-1]])
    permutation_indices = np.arange(len(permutations))
    first_layer, *other_layers = (layer.astype(np.float32) for layer in layers)

    def compute_column_contributions(rows: NDArray) -> NDArray:
        """Split the first layer's preactivations by column: shape (column_count, row_count, unit_count)."""
        feature_masks = (column_indices == index for index in range(column_count))
        return np.array([rows[:, mask] @ first_layer[:-1][mask] for mask in feature_masks], np.float32)

    reference_preactivations = compute_preactivations(references, first_layer).astype(np.float32)
    reference_logits = compute_logits(references, layers, rectified)
    reference_contributions = compute_column_contributions(references)[permutations.T, permutation_indices]
    shap_values = np.zeros((len(features), column_count))
    for start in range(0, len(features), BATCH_SIZE):
        contributions = compute_column_contributions(features[start : start + BATCH_SIZE])
        preactivations = np.repeat(reference_preactivations[:, None], contributions.shape[1], axis=1)
        logits = reference_logits[:, None]
        marginal_effects = np.empty((column_count, *preactivations.shape[:2]))
        for step, replaced_columns in enumerate(permutations.T):
            preactivations += contributions[replaced_columns] - reference_contributions[step, :, None]
            hidden = apply_activation(preactivations.reshape(-1, preactivations.shape[2]).copy(), rectified)
            previous_logits = logits
            logits = compute_logits(hidden, other_layers, rectified).reshape(preactivations.shape[:2])
            marginal_effects[replaced_columns, permutation_indices] = logits - previous_logits
        shap_values[start : start + BATCH_SIZE] = marginal_effects.mean(axis=1).T
    return shap_values, float(reference_logits.mean())
