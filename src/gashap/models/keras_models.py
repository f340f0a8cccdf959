"""Each kind of network as a Keras model from inputs, with a last axis of size 1, to two logits."""

from collections.abc import Sequence
from functools import singledispatch

import numpy as np

from gashap.models.architecture import BLOCKS, HIDDEN_DROPOUT
from gashap.models.base import Network
from gashap.models.cnn import CnnNetwork
from gashap.models.external import ExternalKerasModel
from gashap.models.regional import RegionalNetwork
from gashap.utils.tensorflow import keras

SMALL_INITIAL_SCALES = (0.5, 0.5, 0.5, 0.01, 0.2)  # of each layer's Glorot initialization


def build_cnn(shape: Sequence[int], hidden_unit_count: int, small_start: bool = False) -> keras.Sequential:
    """Build an untrained CNN. The softmax and the input dropout belong to the trainer.

    Parameters
    ----------
    shape
        The size of the window, in voxels.
    small_start
        Whether the initial weights are multiplied by `SMALL_INITIAL_SCALES`.
    """
    layers = [keras.Input((*shape, 1))]
    for kernel_size, filter_count in BLOCKS:
        layers += [
            keras.layers.Conv3D(filter_count, kernel_size, padding="same", activation="relu"),
            keras.layers.MaxPool3D(2),
        ]
    layers += [
        keras.layers.Flatten(),
        keras.layers.Dense(hidden_unit_count, activation="relu"),
        keras.layers.Dropout(HIDDEN_DROPOUT),
        keras.layers.Dense(2),
    ]
    model = keras.Sequential(layers)
    weighted_layers = (layer for layer in model.layers if layer.weights)
    for layer, scale in zip(weighted_layers, SMALL_INITIAL_SCALES, strict=True) if small_start else ():
        layer.kernel.assign(scale * layer.kernel)
    return model


@singledispatch
def convert_to_keras(network: Network) -> keras.Model:
    """The Keras model that gives the logits of control and case for the inputs of `network`."""
    raise TypeError(f"No Keras conversion is registered for {type(network).__name__}.")


@convert_to_keras.register
def _convert_cnn(network: CnnNetwork) -> keras.Model:
    model = build_cnn(network.window.shape, len(network.hidden_bias))
    model.set_weights(network.weights)
    return model


@convert_to_keras.register
def _convert_regional_network(network: RegionalNetwork) -> keras.Model:
    input_count, unit_count = network.hidden_kernel.shape
    layers = [
        keras.layers.Flatten(),
        keras.layers.Dense(unit_count, activation="relu"),
        keras.layers.Dense(2),
    ]
    model = keras.Sequential([keras.Input((input_count, 1)), *layers])
    is_case = np.array([0, 1])
    output_weights = [np.outer(network.readout, is_case), network.output_bias * is_case]
    model.set_weights([network.hidden_kernel, network.hidden_bias, *output_weights])
    return model


@convert_to_keras.register
def _get_external_model(network: ExternalKerasModel) -> keras.Model:
    return network.model
