"""The contract of `Backend` and `TrainingBackend`, against plain Keras and automatic differentiation.

To test a new backend, add it to `CASES` and, if it trains the CNN, to `TRAINING_BACKENDS`.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pytest
from models.external_models import import_model
from plain_keras import (
    build_plain_cnn,
    build_plain_regional_model,
    compute_logit_tensor,
    compute_plain_logits,
)
from scipy.special import expit
from small_networks import PARCEL_IMAGE, SHAPE, generate_cnn, generate_images, generate_regional_network

from gashap.backends.keras.backend import KerasBackend
from gashap.backends.numba.backend import NumbaBackend
from gashap.backends.numpy import NumpyBackend
from gashap.models.keras_models import convert_to_keras
from gashap.utils.tensorflow import keras, tf

CASES = [
    (NumbaBackend, "cnn"),
    (KerasBackend, "cnn"),
    (NumpyBackend, "regional"),
    (KerasBackend, "regional"),
    (KerasBackend, "external"),
]
TRAINING_BACKENDS = [NumbaBackend, KerasBackend]

SCAN_COUNT = 10  # one scan and nine references, which is more than any backend's batch
BLOCK_RATE, DENSE_RATE = 0.5, 0.25
BLOCK_WEIGHT_COUNT = 6
# Few voxels and no corner of zeros, so that pooling has no near tie, which the backends break differently.
BATCH_IMAGES = np.random.default_rng(1).standard_normal((4, 16, 8, 16), np.float32)
BATCH_LABELS, BATCH_WEIGHTS = np.array([0, 1, 1, 0]), np.float32([0.1, 0.2, 0.3, 0.6])

parametrize_cases = pytest.mark.parametrize(("backend_class", "kind"), CASES)
parametrize_outputs = pytest.mark.parametrize("probability", [False, True], ids=["logit", "probability"])


class Example(NamedTuple):
    """A network, the equivalent plain Keras model, and the scaled inputs of `SCAN_COUNT` scans."""

    network: Any
    plain_model: keras.Model
    inputs: np.ndarray


def generate_cnn_example(rng):
    network, images = generate_cnn(rng), generate_images(rng, SCAN_COUNT)
    # The logits are centered on zero, so that the probabilities do not saturate.
    network.weights[-1][1] -= compute_plain_logits(build_plain_cnn(network), images).mean()
    return Example(network, build_plain_cnn(network), images)


def generate_regional_example(rng):
    network = generate_regional_network(rng)
    inputs = rng.standard_normal((SCAN_COUNT, *network.get_input_shape()), np.float32)
    return Example(network, build_plain_regional_model(network), inputs)


def generate_external_example(rng, directory):
    """The user's model is the plain model followed by a sigmoid."""
    keras.utils.set_random_seed(int(rng.integers(2**31)))
    layers = [keras.layers.Conv3D(2, 3, activation="relu"), keras.layers.MaxPool3D(2), keras.layers.Flatten()]
    plain_model = keras.Sequential([keras.Input((*SHAPE, 1)), *layers, keras.layers.Dense(1)])
    user_model = keras.Model(
        plain_model.inputs[0], keras.layers.Activation("sigmoid")(plain_model.outputs[0])
    )
    return Example(import_model(directory, user_model), plain_model, generate_images(rng, SCAN_COUNT))


@pytest.fixture(name="examples", scope="module")
def generate_examples(tmp_path_factory):
    """Two examples with different weights for each kind of network."""
    rng = np.random.default_rng(0)
    return {
        "cnn": [generate_cnn_example(rng) for _ in range(2)],
        "regional": [generate_regional_example(rng) for _ in range(2)],
        "external": [generate_external_example(rng, tmp_path_factory.mktemp("model")) for _ in range(2)],
    }


def select_references(inputs, probability):
    """As in the two presets: other scans for the probability, and zeros, which tie in every pooling cell."""
    return inputs[1:] if probability else 0 * inputs[:1]


@pytest.fixture(name="get_attributions", scope="module")
def create_attribution_cache(examples):
    """A memoized function for the attributions of the first example's first scan."""

    @cache
    def get_attributions(backend_class, kind, probability):
        network, _, inputs = examples[kind][0]
        references = select_references(inputs, probability)
        return backend_class().compute_attributions(network, inputs[0], references, probability)

    return get_attributions


def apply_mask(network, inputs, mask):
    """A regional network's input is multiplied by the fraction of its parcel that lies in `mask`."""
    if network.kind == "regional":
        return inputs * [mask[parcel + 1 == PARCEL_IMAGE].mean() for parcel in network.scaling.parcels]
    return inputs * mask


def assert_close(actual, expected):
    """Compare to 1e-4 of the largest expected magnitude, which must not be zero."""
    assert np.shape(actual) == np.shape(expected)
    assert np.abs(expected).max() > 0
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4 * np.abs(expected).max())


@parametrize_cases
def test_predict_logits_matches_plain_keras(examples, backend_class, kind):
    network, plain_model, inputs = examples[kind][0]
    logits = backend_class().predict_logits(network, iter(inputs))
    assert_close(logits, compute_plain_logits(plain_model, inputs))


@parametrize_cases
def test_compute_gradients_matches_gradient_tape(examples, backend_class, kind):
    network, plain_model, inputs = examples[kind][0]
    # Without the corner of zeros: a pooling cell there is tied, and has no unique gradient.
    inputs = np.random.default_rng(0).standard_normal(inputs[:2].shape, np.float32)
    tensor = tf.constant(inputs)
    with tf.GradientTape() as tape:
        tape.watch(tensor)
        logits = compute_logit_tensor(plain_model, tensor)
    gradients = list(backend_class().compute_gradients(network, iter(inputs)))
    assert_close(gradients, tape.gradient(logits, tensor).numpy())


@parametrize_outputs
@parametrize_cases
def test_compute_attributions_sums_to_output_change(
    examples, get_attributions, backend_class, kind, probability
):
    _, plain_model, inputs = examples[kind][0]
    attributions = get_attributions(backend_class, kind, probability)
    logits = compute_plain_logits(plain_model, [inputs[0], *select_references(inputs, probability)])
    outputs = expit(logits) if probability else logits
    expected = outputs[0] - outputs[1:].mean()
    assert abs(expected) > 0.01
    assert attributions.shape == inputs[0].shape
    assert attributions.sum() == pytest.approx(expected, abs=1e-4)


@parametrize_outputs
@pytest.mark.parametrize(("backend_class", "kind"), [case for case in CASES if case[0] is not KerasBackend])
def test_compute_attributions_matches_shap_library(get_attributions, backend_class, kind, probability):
    expected = get_attributions(KerasBackend, kind, probability)
    assert_close(get_attributions(backend_class, kind, probability), expected)


@parametrize_cases
def test_mask_scorer_matches_plain_keras_for_each_network(examples, backend_class, kind):
    first, second = examples[kind]
    groups = [first._replace(inputs=first.inputs[:2]), second._replace(inputs=second.inputs[:3])]
    score_mask = backend_class().create_mask_scorer(
        ((group.network, group.inputs) for group in groups), 5, 10
    )
    box, scattered = np.indices(SHAPE)[0] < 10, np.random.default_rng(0).random(SHAPE) < 0.5
    for mask in (box, scattered, np.ones(SHAPE, bool), np.zeros(SHAPE, bool), box):
        expected = [
            compute_plain_logits(plain_model, apply_mask(network, inputs, mask))
            for network, plain_model, inputs in groups
        ]
        np.testing.assert_allclose(score_mask(mask), np.concatenate(expected), atol=1e-4)


def differentiate_loss(network, center_features, label_smoothing):
    """The batch's loss and its gradient for each weight, from one tape over the whole plain model."""
    model = build_plain_cnn(network)
    targets = (1 - label_smoothing) * np.eye(2, dtype=np.float32)[BATCH_LABELS] + label_smoothing / 2
    with tf.GradientTape() as tape:
        values = BATCH_IMAGES[..., None]
        for layer in model.layers:
            values = layer(values)
            if center_features and isinstance(layer, keras.layers.Flatten):
                values -= tf.tensordot(BATCH_WEIGHTS / BATCH_WEIGHTS.sum(), values, 1)
        loss = -tf.reduce_sum(BATCH_WEIGHTS[:, None] * targets * tf.nn.log_softmax(values))
    return float(loss), [gradient.numpy() for gradient in tape.gradient(loss, model.trainable_variables)]


def run_sgd_step(backend_class, network, center_features, label_smoothing, dropout_rate):
    """The loss of one SGD step, and each weight's decrease over its learning rate, which is its gradient."""
    keras.utils.set_random_seed(0)
    model = convert_to_keras(network)
    (dropout,) = (layer for layer in model.layers if isinstance(layer, keras.layers.Dropout))
    dropout.rate = dropout_rate
    optimizers = [keras.optimizers.SGD(BLOCK_RATE), keras.optimizers.SGD(DENSE_RATE)]
    train_step = backend_class().create_train_step(model, optimizers, center_features, label_smoothing)
    loss = train_step(list(BATCH_IMAGES), BATCH_LABELS, BATCH_WEIGHTS)
    return loss, [
        (old - new) / (BLOCK_RATE if index < BLOCK_WEIGHT_COUNT else DENSE_RATE)
        for index, (old, new) in enumerate(zip(network.weights, model.get_weights(), strict=True))
    ]


def assert_steps_close(actual, expected):
    """Compare two pairs of a loss and its gradients."""
    assert_close(actual[0], expected[0])
    for gradient, expected_gradient in zip(actual[1], expected[1], strict=True):
        assert_close(gradient, expected_gradient)


@pytest.mark.parametrize(("center_features", "label_smoothing"), [(True, 0), (False, 0.2)])
@pytest.mark.parametrize("backend_class", TRAINING_BACKENDS)
def test_train_step_matches_automatic_differentiation(backend_class, center_features, label_smoothing):
    network = generate_cnn(np.random.default_rng(0), BATCH_IMAGES.shape[1:])
    assert_steps_close(
        run_sgd_step(backend_class, network, center_features, label_smoothing, dropout_rate=0),
        differentiate_loss(network, center_features, label_smoothing),
    )


def test_train_steps_apply_identical_dropout():
    network = generate_cnn(np.random.default_rng(0), BATCH_IMAGES.shape[1:])
    expected, *others = (
        run_sgd_step(backend_class, network, center_features=True, label_smoothing=0, dropout_rate=0.5)
        for backend_class in TRAINING_BACKENDS
    )
    loss_without_dropout, _ = differentiate_loss(network, center_features=True, label_smoothing=0)
    assert abs(expected[0] - loss_without_dropout) > 0.01
    for step in others:
        assert_steps_close(step, expected)
