"""The regional network in NumPy."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from gashap.backends.base import MaskScorer
from gashap.backends.dense_head import compute_hidden_gradients, compute_hidden_multipliers
from gashap.models.regional import RegionalNetwork


class NumpyBackend:
    """A `Backend` for `RegionalNetwork`."""

    def predict_logits(self, network: RegionalNetwork, inputs: Iterable[np.ndarray]) -> np.ndarray:
        return network.compute_logits(np.array(list(inputs)) @ network.hidden_kernel)

    def compute_gradients(
        self, network: RegionalNetwork, inputs: Iterable[np.ndarray]
    ) -> Iterator[np.ndarray]:
        kernel = network.hidden_kernel
        return (kernel @ compute_hidden_gradients(network, row @ kernel) for row in inputs)

    def compute_attributions(
        self,
        network: RegionalNetwork,
        inputs: np.ndarray,
        references: Sequence[np.ndarray],
        probability: bool = False,
    ) -> np.ndarray:
        kernel, stacked = network.hidden_kernel, np.array(references)
        multipliers = compute_hidden_multipliers(network, inputs @ kernel, stacked @ kernel, probability)
        return np.asarray(np.mean(multipliers @ kernel.T * (inputs - stacked), axis=0))

    def create_mask_scorer(
        self,
        groups: Iterable[tuple[RegionalNetwork, Sequence[np.ndarray]]],
        scan_count: int,
        memory_mb: float,
    ) -> MaskScorer:
        stacked = [(network, np.array(inputs)) for network, inputs in groups]

        def score_mask(mask: np.ndarray) -> np.ndarray:
            coverage = stacked[0][0].compute_coverage(mask)  # a study's networks share their parcels
            masked = ((network, inputs * coverage[network.scaling.parcels]) for network, inputs in stacked)
            return np.concatenate([self.predict_logits(*group) for group in masked])

        return score_mask
