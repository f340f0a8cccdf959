"""A training step with convolutions on the kernels, since TensorFlow's 3D gradients are slow on a CPU."""

from collections.abc import Sequence
from functools import partial
from operator import call

import numpy as np

from gashap.backends.keras.train_step import KerasTrainStep
from gashap.backends.numba.blocks import Activations, BlockWeights
from gashap.jit.runtime import map_in_threads


class NumbaTrainStep(KerasTrainStep):
    """The dense layers and the optimizers remain those of `KerasTrainStep`."""

    _activations: tuple[Activations, ...] = ()

    def __call__(self, images: Sequence[np.ndarray], labels: np.ndarray, weights: np.ndarray) -> float:
        blocks = BlockWeights([variable.numpy() for variable in self._block_variables])
        self._activations += tuple(Activations(image.shape) for image in images[len(self._activations) :])
        features = map_in_threads(
            lambda buffer, image: buffer.compute_features(blocks, image), self._activations, images
        )
        loss, feature_gradients, head_gradients = self._backpropagate_head(
            np.stack(features), labels, weights
        )
        tasks = [
            partial(self._activations[scan].compute_weight_gradients, blocks, row)
            for scan, row in enumerate(feature_gradients.numpy())
        ]
        _, *gradients = map_in_threads(call, [partial(self._update_head, *head_gradients), *tasks])
        self._update_blocks([sum(by_scan) for by_scan in zip(*gradients, strict=True)])
        return float(loss)
