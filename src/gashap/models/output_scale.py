"""Converting the output of a user's Keras model to a logit.

The analysis runs on the traced TensorFlow graph, where a sigmoid is the same operation whether it comes
from an activation, a nested model or `keras.ops`. The activation is bypassed, not inverted: a float32
probability saturates, and Deep SHAP needs the exact logit.
"""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from gashap.errors import GashapError
from gashap.utils.tensorflow import keras, tf

LOGITS = "logits"
PROBABILITIES = "probabilities"
ACTIVATION_OPS = ("Sigmoid", "Softmax", "LogSoftmax")
# An activation before one of these belongs to a hidden layer.
WEIGHTED_OPS = ("MatMul", "BatchMatMulV2", "BatchMatMulV3", "Einsum", "Conv2D", "Conv3D")
MAX_ACTIVATION_UNITS = 8
PROBE_COUNT = 32
TOLERANCE = 0.01


class OutputConversion(NamedTuple):
    """The log-odds of class 1 are `values @ weights`.

    `values` are the model's outputs if `scale` is `LOGITS`, and the inputs of its final activations if
    `scale` is `PROBABILITIES`.
    """

    scale: str
    weights: np.ndarray


class PreActivation(keras.layers.Layer):
    """Runs `model`, and returns the inputs of its final activations with shape (batch, `unit_count`)."""

    def __init__(self, model: keras.Model, unit_count: int) -> None:
        super().__init__()
        self.model, self.unit_count = model, unit_count
        self._call_traced = tf.function(self._call_in_graph, autograph=False, reduce_retracing=True)
        self.built = True

    def compute_output_shape(self, input_shape: Sequence[int | None]) -> tuple[int | None, int]:
        return (input_shape[0], self.unit_count)

    def call(self, images: tf.Tensor) -> tf.Tensor:
        return self._call_traced(images) if tf.executing_eagerly() else self._call_in_graph(images)

    def _call_in_graph(self, images: tf.Tensor) -> tf.Tensor:
        activations, _ = _trace_output(_call_model(self.model, images), images)
        inputs = [operation.inputs[0] for operation in activations]
        columns = [tf.cast(tf.reshape(tensor, [-1, prod(tensor.shape[1:])]), tf.float32) for tensor in inputs]
        return tf.concat(columns, axis=1)


def infer_conversion(model: keras.Model, name: str) -> OutputConversion:
    """Determine the scale of the model's one or two outputs, by feeding known values to its last operations.

    Raises
    ------
    GashapError
        If the outputs are neither unbounded nor the sigmoid or softmax of a logit. `name` is for the message.
    """
    signature = [tf.TensorSpec((PROBE_COUNT, *model.inputs[0].shape[1:]), model.inputs[0].dtype)]
    function = tf.compat.v1.wrap_function(lambda images: _call_model(model, images), signature)
    output = function.outputs[0]
    activations, sources = _trace_output(output, function.inputs[0])
    rng = np.random.default_rng(0)

    def evaluate_output(tensors: list[tf.Tensor], values: list[np.ndarray]) -> np.ndarray:
        feeds = [
            tf.cast(tf.broadcast_to(np.float32(value), tensor.shape), tensor.dtype)
            for tensor, value in zip(tensors, values, strict=True)
        ]
        return function.prune(tensors, output)(*feeds).numpy().astype(float).reshape(PROBE_COUNT, -1)

    def draw_values(tensors: list[tf.Tensor], limit: float) -> list[np.ndarray]:
        """Constant over space, so that average pooling does not cancel them."""
        shapes = [(t.shape[0], *[1] * (len(t.shape) - 2), t.shape[-1])[: len(t.shape)] for t in tensors]
        return [rng.uniform(-limit, limit, shape) for shape in shapes]

    advice = "Save the model with logits as its output, or with one sigmoid or softmax as its last operation."
    if not activations:
        outputs = evaluate_output(sources, draw_values(sources, 1e4))
        if not (np.abs(outputs) > 1 + TOLERANCE).any():
            raise GashapError(
                f"The output of {name} is bounded by 1, so it is not a logit, and it does not come from a "
                f"sigmoid or softmax. {advice}"
            )
        return OutputConversion(LOGITS, np.array([-1.0, 1.0])[-outputs.shape[1] :])

    inputs = [operation.inputs[0] for operation in activations]
    if sum(prod(tensor.shape[1:]) for tensor in inputs) <= MAX_ACTIVATION_UNITS:
        values = [rng.uniform(-2, 2, tensor.shape) for tensor in inputs]
        outputs = evaluate_output([*inputs, *sources], [*values, *draw_values(sources, 2)])
        design = np.hstack([value.reshape(PROBE_COUNT, -1) for value in values])
        for log_odds in _list_log_odds(outputs):
            weights = np.rint(np.linalg.lstsq(design, np.nan_to_num(log_odds, posinf=0, neginf=0))[0])
            if weights.any() and np.allclose(design @ weights, log_odds, atol=TOLERANCE):
                return OutputConversion(PROBABILITIES, weights)
    raise GashapError(
        f"The output of {name} comes from a {activations[0].type.lower()}, but is not the probability of one "
        f"logit: it may be averaged, rescaled or constant. {advice}"
    )


def verify_conversion(model: keras.Model, conversion: OutputConversion, name: str) -> None:
    """Raise a `GashapError` unless the converted model reproduces `model` on two random images."""
    if conversion.scale == LOGITS:
        return
    images = np.random.default_rng(0).random((2, *model.inputs[0].shape[1:]), np.float32)
    outputs = np.asarray(_call_model(model, tf.constant(images)), float).reshape(len(images), -1)
    converted = np.asarray(PreActivation(model, len(conversion.weights))(images)) @ conversion.weights
    # Probabilities are compared because saturated outputs have no finite log-odds.
    errors = [np.nan_to_num(expit(log_odds) - expit(converted)) for log_odds in _list_log_odds(outputs)]
    if not np.isfinite(converted).all() or not any(np.abs(error).max() < TOLERANCE for error in errors):
        raise GashapError(
            f"Without its last activation, {name} gives the logits {converted}, which do not match its "
            f"outputs {outputs.tolist()}. Save the model with logits as its output."
        )


def _list_log_odds(outputs: np.ndarray) -> list[np.ndarray]:
    """The log-odds of class 1, under each interpretation that the outputs' shape and range allow."""
    with np.errstate(divide="ignore", invalid="ignore"):
        if outputs.shape[1] == 1:
            return [logit(outputs[:, 0])]
        if (outputs < 0).any():  # log-probabilities
            return [outputs[:, 1] - outputs[:, 0]]
        # Complementary probabilities, or two independent sigmoids.
        return [transform(outputs[:, 1]) - transform(outputs[:, 0]) for transform in (np.log, logit)]


def _call_model(model: keras.Model, images: tf.Tensor) -> tf.Tensor:
    return keras.tree.flatten(model(images, training=False))[0]


def _trace_output(output: tf.Tensor, images: tf.Tensor) -> tuple[list[tf.Operation], list[tf.Tensor]]:
    """Search backward from `output` for the nearest activations, and for the nearest other sources.

    A source is `images` or the result of a weighted operation. The order is the same in every trace.
    """
    activations, sources, visited, stack = [], [], set(), [output]
    while stack:
        tensor = stack.pop()
        if tensor.ref() in visited:
            continue
        visited.add(tensor.ref())
        if tensor is images or tensor.op.type in WEIGHTED_OPS:
            sources.append(tensor)
        elif tensor.op.type in ACTIVATION_OPS:
            activations.append(tensor.op)
        elif tensor.op.type != "Shape":
            stack.extend(tensor.op.inputs)
    return activations, sources
