"""Deep SHAP on the kernels. It gives the shap library's values without TensorFlow."""

from collections.abc import Sequence

import numpy as np

from gashap.backends.dense_head import compute_hidden_multipliers
from gashap.backends.numba.blocks import Activations, BlockWeights
from gashap.jit.runtime import map_in_threads
from gashap.models.cnn import CnnNetwork

REFERENCE_BATCH_SIZE = 8  # a batch shares one pass over the dense layer, and takes 30 MB a reference


def compute_deep_shap(
    network: CnnNetwork, inputs: np.ndarray, references: Sequence[np.ndarray], probability: bool = False
) -> np.ndarray:
    """See `Backend.compute_attributions`."""
    blocks, scan = BlockWeights(network.block_weights), Activations(inputs.shape, for_shap=True)
    scan_sums = scan.compute_features(blocks, inputs) @ network.hidden_kernel
    buffers = [Activations(inputs.shape, for_shap=True) for _ in references[:REFERENCE_BATCH_SIZE]]

    def compute_features(buffer: Activations, reference: np.ndarray) -> np.ndarray:
        return buffer.compute_features(blocks, reference)

    def compute_values(buffer: Activations, reference: np.ndarray, multipliers: np.ndarray) -> np.ndarray:
        return scan.compute_multipliers(blocks, buffer, multipliers) * (inputs - reference)

    total = np.zeros(inputs.shape)
    for start in range(0, len(references), REFERENCE_BATCH_SIZE):
        batch = references[start : start + REFERENCE_BATCH_SIZE]
        sums = np.stack(map_in_threads(compute_features, buffers, batch)) @ network.hidden_kernel
        multipliers = compute_hidden_multipliers(network, scan_sums, sums, probability)
        for values in map_in_threads(compute_values, buffers, batch, multipliers @ network.hidden_kernel.T):
            total += values
    return total / len(references)
