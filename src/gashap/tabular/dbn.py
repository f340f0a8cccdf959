"""The Deep Belief Network classifier."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted, validate_data

from gashap.tabular import network
from gashap.tabular.estimator import BinaryClassifier
from gashap.tabular.total_score import compute_feature_signs, compute_total_weights

TOTAL_SCORE_STD = 5.0


class DeepBeliefClassifier(BinaryClassifier):
    """Stacked restricted Boltzmann machines, pretrained layer by layer and then fine-tuned jointly.

    Scale the features first.

    Parameters
    ----------
    layer_sizes
        The number of hidden units in each machine.
    rectified
        Whether hidden units are rectified linear, or else binary.
    pretraining_rate, pretraining_epochs
        Of contrastive divergence, for each machine.
    learning_rate, epochs
        Of backpropagation through all layers.
    weight_decay
        The coefficient of half the squared weights, relative to the log-loss summed over rows.
    batch_size
        The maximum number of rows per update.
    total_score
        Whether the features' unit-weighted sum is an additional visible unit.
    random_state
        The seed.

    Attributes
    ----------
    layers_
        One matrix per layer, with the biases as its last row. The first takes the columns of `X` directly.
    """

    def __init__(
        self,
        layer_sizes: Sequence[int] = (32, 16),
        rectified: bool = True,
        pretraining_rate: float = 0.03,
        pretraining_epochs: int = 10,
        learning_rate: float = 0.02,
        epochs: int = 100,
        weight_decay: float = 0.3,
        batch_size: int = 256,
        total_score: bool = True,
        random_state: int | None = None,
    ) -> None:
        self.layer_sizes = layer_sizes
        self.rectified = rectified
        self.pretraining_rate = pretraining_rate
        self.pretraining_epochs = pretraining_epochs
        self.learning_rate = learning_rate
        self.epochs = epochs
        self.weight_decay = weight_decay
        self.batch_size = batch_size
        self.total_score = total_score
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Pretrain each hidden layer, then fine-tune all layers on the two classes of `y`."""
        features, labels, seed = self._validate_training_data(X, y)
        rng = np.random.default_rng(seed)
        means = features.mean(axis=0)
        input_transform = np.eye(len(means)) / (features.std(axis=0).max() or 1)
        if self.total_score:
            signs = compute_feature_signs(features, labels)
            total_weights = compute_total_weights(features, signs, TOTAL_SCORE_STD)
            input_transform = np.column_stack([input_transform, total_weights])
        inputs = visible = ((features - means) @ input_transform).astype(np.float32)

        layers: list[NDArray] = []
        for unit_count in self.layer_sizes:
            layer = network.initialize_layer(visible.shape[1], unit_count, rng)
            is_gaussian = self.rectified or not layers
            pretraining_options = (self.pretraining_rate, self.pretraining_epochs, self.batch_size)
            network.pretrain_layer(visible, layer, is_gaussian, self.rectified, *pretraining_options, rng)
            visible = network.apply_activation(network.compute_preactivations(visible, layer), self.rectified)
            layers.append(layer)
        layers.append(network.initialize_layer(visible.shape[1], 1, rng))
        fine_tuning_options = (self.learning_rate, self.epochs, self.weight_decay, self.batch_size)
        first_layer, *other_layers = network.fine_tune_layers(
            inputs, labels, layers, self.rectified, *fine_tuning_options, rng
        )
        # Centering, scaling and the total score are linear, so they are merged into the first layer.
        weights = input_transform @ first_layer[:-1]
        self.layers_ = [np.vstack([weights, first_layer[-1] - means @ weights]), *other_layers]
        return self

    def decision_function(self, X: ArrayLike) -> NDArray:
        """Return the log odds of `classes_[1]` for each row of `X`."""
        check_is_fitted(self)
        features = validate_data(self, X, dtype=np.float64, reset=False)
        return network.compute_logits(features, self.layers_, self.rectified)
