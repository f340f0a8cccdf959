"""Inference and training of a Deep Belief Network (Hinton, Osindero and Teh 2006), in float32 NumPy.

A layer is one matrix of shape (input_count + 1, unit_count), whose last row holds the biases.
Hidden units are rectified linear if `rectified` is true, and binary otherwise.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

RBM_MOMENTUM = 0.5
ADAM_BETAS = (0.9, 0.99)


def apply_sigmoid(values: NDArray) -> NDArray:
    """Apply the sigmoid in place. NumPy vectorizes tanh, so this is faster than SciPy's expit."""
    values *= 0.5
    np.tanh(values, out=values)
    values *= 0.5
    values += 0.5
    return values


def apply_activation(preactivations: NDArray, rectified: bool) -> NDArray:
    """Convert `preactivations` to the expected states of the hidden units, in place."""
    return np.maximum(preactivations, 0, out=preactivations) if rectified else apply_sigmoid(preactivations)


def compute_preactivations(inputs: NDArray, layer: NDArray) -> NDArray:
    """Apply the layer's weights and biases to `inputs` of shape (row_count, input_count)."""
    preactivations = inputs @ layer[:-1]
    preactivations += layer[-1]
    return preactivations


def compute_activations(inputs: NDArray, layers: Sequence[NDArray], rectified: bool) -> list[NDArray]:
    """Return the inputs, the states of each hidden layer, and the logits, each with one row per input row.

    The logits have one column, which is equivalent to a two-class softmax.
    """
    activations = [inputs]
    for layer in layers[:-1]:
        activations.append(apply_activation(compute_preactivations(activations[-1], layer), rectified))
    return [*activations, compute_preactivations(activations[-1], layers[-1])]


def compute_logits(inputs: NDArray, layers: Sequence[NDArray], rectified: bool) -> NDArray:
    """Return the log odds of class 1, of shape (row_count,)."""
    return compute_activations(inputs, layers, rectified)[-1][:, 0]


def initialize_layer(input_count: int, unit_count: int, rng: np.random.Generator) -> NDArray:
    """Create a layer with normally distributed weights and zero biases."""
    weight_std = 1 / np.sqrt(max(input_count, unit_count))
    layer = rng.normal(0, weight_std, (input_count + 1, unit_count)).astype(np.float32)
    layer[-1] = 0
    return layer


def pretrain_layer(
    inputs: NDArray,
    layer: NDArray,
    is_gaussian: bool,
    rectified: bool,
    learning_rate: float,
    epoch_count: int,
    batch_size: int,
    rng: np.random.Generator,
) -> NDArray:
    """Train `layer` in place as a restricted Boltzmann machine, by one-step contrastive divergence.

    Parameters
    ----------
    inputs
        The visible states, of shape (row_count, input_count).
    is_gaussian
        Whether the visible units are Gaussian with unit variance, or else binary.
    rectified
        Whether the hidden units are noisy rectified linear (Nair and Hinton 2010), or else binary.

    Returns
    -------
    The visible biases, of shape (input_count,).
    """
    visible_biases = np.zeros(inputs.shape[1], np.float32)
    if is_gaussian:
        # Unbounded units diverge unless the step size shrinks with the rows' squared norm.
        learning_rate /= max(1, float((inputs**2).sum(axis=1).mean()) / 2)
        visible_biases += inputs.mean(axis=0)
    velocity = np.zeros_like(layer)
    for batch_indices in _generate_batches(len(inputs), batch_size, epoch_count, rng):
        visible = inputs[batch_indices]
        preactivations = compute_preactivations(visible, layer)
        hidden = apply_activation(preactivations.copy(), rectified)
        if rectified:
            noise_std = np.sqrt(apply_sigmoid(preactivations.copy()))
            noise = rng.standard_normal(preactivations.shape, np.float32) * noise_std
            hidden_samples = np.maximum(preactivations + noise, 0)
        else:
            hidden_samples = (rng.random(hidden.shape, np.float32) < hidden).astype(np.float32)
        reconstruction = hidden_samples @ layer[:-1].T + visible_biases
        if not is_gaussian:
            apply_sigmoid(reconstruction)
        reconstructed_hidden = apply_activation(compute_preactivations(reconstruction, layer), rectified)
        step_size = learning_rate / len(visible)
        velocity *= RBM_MOMENTUM
        velocity[:-1] += step_size * (visible.T @ hidden - reconstruction.T @ reconstructed_hidden)
        velocity[-1] += step_size * (hidden - reconstructed_hidden).sum(axis=0)
        layer += velocity
        visible_biases += step_size * (visible - reconstruction).sum(axis=0)
    return visible_biases


def compute_gradients(
    inputs: NDArray,
    targets: NDArray,
    layers: Sequence[NDArray],
    rectified: bool,
    gradients: Sequence[NDArray],
) -> None:
    """Compute the gradient of the mean log-loss by backpropagation.

    Parameters
    ----------
    inputs, targets
        Shapes (row_count, input_count) and (row_count, 1).
    gradients
        The output arrays, with the shapes of `layers`.
    """
    *activations, logits = compute_activations(inputs, layers, rectified)
    error = (apply_sigmoid(logits) - targets) / len(inputs)
    ones = np.ones(len(inputs), error.dtype)  # a matrix product sums rows faster than sum()
    for index in reversed(range(len(layers))):
        np.dot(activations[index].T, error, out=gradients[index][:-1])
        np.dot(ones, error, out=gradients[index][-1])
        if index:
            error = np.dot(error, layers[index][:-1].T)
            error *= activations[index] > 0 if rectified else activations[index] * (1 - activations[index])


def fine_tune_layers(
    inputs: NDArray,
    labels: NDArray,
    layers: Sequence[NDArray],
    rectified: bool,
    learning_rate: float,
    epoch_count: int,
    weight_decay: float,
    batch_size: int,
    rng: np.random.Generator,
) -> list[NDArray]:
    """Train a copy of all `layers` by Adam, and return it.

    Parameters
    ----------
    inputs, labels
        Shapes (row_count, input_count) and (row_count,).
    learning_rate
        Constant for the first half of the steps, then decreasing linearly to zero.
    weight_decay
        The coefficient of half the squared weights, relative to the log-loss summed over rows.
    """
    # All layers are views of one vector, so that an update takes few NumPy calls.
    parameters = np.concatenate([layer.ravel() for layer in layers])
    gradient, first_moment, second_moment, decay = np.zeros((4, len(parameters)), np.float32)
    tuned_layers, gradients = _create_layer_views(parameters, layers), _create_layer_views(gradient, layers)
    for layer_decay in _create_layer_views(decay, layers):
        layer_decay[:-1] = weight_decay / len(inputs)
    targets = labels.astype(np.float32)[:, None]
    step_count = epoch_count * -(-len(inputs) // batch_size)
    beta1, beta2 = ADAM_BETAS
    for step, batch_indices in enumerate(_generate_batches(len(inputs), batch_size, epoch_count, rng), 1):
        compute_gradients(inputs[batch_indices], targets[batch_indices], tuned_layers, rectified, gradients)
        gradient += decay * parameters
        # The small constants keep decaying weights from becoming denormal numbers, which are very slow.
        gradient += 1e-12
        first_moment += (1 - beta1) * (gradient - first_moment)
        second_moment += (1 - beta2) * (gradient * gradient + 1e-16 - second_moment)
        scheduled_rate = learning_rate * min(1, 2 * (1 - (step - 1) / step_count))
        step_size = scheduled_rate * (1 - beta2**step) ** 0.5 / (1 - beta1**step)
        parameters -= step_size * first_moment / np.sqrt(second_moment)
    return tuned_layers


def _create_layer_views(vector: NDArray, layers: Sequence[NDArray]) -> list[NDArray]:
    segments = np.split(vector, np.cumsum([layer.size for layer in layers])[:-1])
    return [segment.reshape(layer.shape) for segment, layer in zip(segments, layers, strict=True)]


def _generate_batches(
    row_count: int, batch_size: int, epoch_count: int, rng: np.random.Generator
) -> Iterator[NDArray]:
    """Yield row indices in batches of equal size: the noise of a tiny last batch can cancel an epoch."""
    batch_count = -(-row_count // batch_size)
    for _ in range(epoch_count):
        order = rng.permutation(row_count)
        for batch_index in range(batch_count):
            yield order[batch_index::batch_count]
