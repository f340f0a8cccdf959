"""Integrated gradients (Sundararajan, Taly and Yan 2017)."""

import numpy as np

from gashap.backends.dispatch import get_backend
from gashap.models.base import Network

STEP_COUNT = 16


def compute_integrated_gradients(
    network: Network, inputs: np.ndarray, step_count: int = STEP_COUNT
) -> np.ndarray:
    """Attribute the logit's change from zero to one scan's scaled `inputs`, by the midpoint rule.

    Returns
    -------
    A volume in the window.
    """
    fractions = (np.arange(step_count, dtype=np.float32) + 0.5) / step_count
    gradients = get_backend(network.kind).compute_gradients(network, (step * inputs for step in fractions))
    return network.build_heatmap(inputs * sum(gradients, np.zeros(inputs.shape)) / step_count)
