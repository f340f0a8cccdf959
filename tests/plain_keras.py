"""Reference Keras models, written without gashap's conversions and backends."""

import numpy as np

from gashap.utils.tensorflow import keras


def build_plain_cnn(network):
    """The paper's Table 1 without dropout, with the weights of the `CnnNetwork` `network`."""
    layers = [keras.Input((*network.window.shape, 1))]
    for filter_count, kernel_size in ((8, 5), (16, 3), (32, 3)):
        layers.append(keras.layers.Conv3D(filter_count, kernel_size, padding="same", activation="relu"))
        layers.append(keras.layers.MaxPool3D(2))
    layers += [keras.layers.Flatten(), keras.layers.Dense(len(network.hidden_bias), "relu")]
    model = keras.Sequential([*layers, keras.layers.Dense(2)])
    model.set_weights(network.weights)
    return model


def build_plain_regional_model(network):
    """A model with one output, the logit of the `RegionalNetwork` `network`."""
    input_count, unit_count = network.hidden_kernel.shape
    layers = [keras.layers.Flatten(), keras.layers.Dense(unit_count, "relu"), keras.layers.Dense(1)]
    model = keras.Sequential([keras.Input((input_count, 1)), *layers])
    output_weights = [network.readout[:, None], network.output_bias[None]]
    model.set_weights([network.hidden_kernel, network.hidden_bias, *output_weights])
    return model


def compute_logit_tensor(model, inputs):
    """The only output of `model` or, of two, the case's minus the control's. `inputs` lack a channel axis."""
    outputs = model(inputs[..., None])
    return outputs[:, 0] if outputs.shape[1] == 1 else outputs[:, 1] - outputs[:, 0]


def compute_plain_logits(model, inputs):
    """The result of `compute_logit_tensor` as an array."""
    return compute_logit_tensor(model, np.asarray(inputs, np.float32)).numpy().astype(float)
