"""Backpropagation through the hidden layer and the readout, which the CNN and the regional network share."""

import numpy as np
from scipy.special import expit

from gashap.models.cnn import CnnNetwork
from gashap.models.regional import RegionalNetwork

MIN_DIFFERENCE = 1e-6  # below it the shap library takes a gradient in place of a ratio


def compute_hidden_gradients(network: CnnNetwork | RegionalNetwork, hidden_sums: np.ndarray) -> np.ndarray:
    """The logit's gradient for `hidden_sums` (unit), the hidden layer's sums before their bias."""
    return network.readout.astype(hidden_sums.dtype) * (hidden_sums + network.hidden_bias > 0)


def compute_hidden_multipliers(
    network: CnnNetwork | RegionalNetwork,
    scan_sums: np.ndarray,
    reference_sums: np.ndarray,
    probability: bool,
) -> np.ndarray:
    """Deep SHAP's multipliers (reference, unit) of the hidden layer's sums.

    Parameters
    ----------
    scan_sums, reference_sums
        The sums before their bias, with shapes (unit) and (reference, unit).
    probability
        Whether the output is the probability of a case, and not the logit.
    """
    scan, references = ((sums + network.hidden_bias).astype(float) for sums in (scan_sums, reference_sums))
    multipliers = network.readout * _compute_secant(
        np.maximum(scan, 0) - np.maximum(references, 0), scan - references, references > 0
    )
    if probability:
        scan, references = network.compute_logits(scan_sums), network.compute_logits(reference_sums)
        gradient = expit(references) * expit(-references)
        multipliers *= _compute_secant(expit(scan) - expit(references), scan - references, gradient)[:, None]
    return multipliers.astype(np.float32)


def _compute_secant(output_change: np.ndarray, input_change: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    is_defined = np.abs(input_change) >= MIN_DIFFERENCE
    return np.divide(output_change, input_change, out=gradient.astype(float), where=is_defined)
