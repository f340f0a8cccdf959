"""The three convolution blocks on the CPU kernels, without TensorFlow.

A `level` identifies a volume: 0 is the image, and n is the output of the nth block.
"""

from collections.abc import Sequence

import numpy as np

from gashap.backends.numba.backward_kernels import accumulate_block_gradients, accumulate_block_multipliers
from gashap.backends.numba.forward_kernels import PATCH_SIZE, POOL_SIZE, compute_block_output
from gashap.jit.runtime import allocate_aligned, copy_aligned
from gashap.jit.simd import MIN_VECTOR_WIDTH
from gashap.models.architecture import BLOCKS


class BlockWeights:
    """The weights of the convolution blocks, in the memory layouts that the kernels read.

    Parameters
    ----------
    weights
        Each block's filters and biases, alternating, in Keras's shapes.
    """

    def __init__(self, weights: Sequence[np.ndarray]) -> None:
        self.filters = [copy_aligned(np.asarray(filters, np.float32)) for filters in weights[0::2]]
        self.biases = [np.array(biases) for biases in weights[1::2]]
        self.filter_rows = []
        for filters in self.filters:
            rows = np.moveaxis(filters, 4, 0).reshape(filters.shape[4], *filters.shape[:2], -1)
            self.filter_rows.append(
                copy_aligned(np.pad(rows, [(0, 0)] * 3 + [(0, -rows.shape[3] % MIN_VECTOR_WIDTH)]))
            )


def allocate_padded_volume(image_shape: Sequence[int], level: int) -> np.ndarray:
    """Allocate zeros of shape (x, y, z, channel) for `level`, with the padding that the next block needs."""
    sizes = [size // 2**level + 2 * _get_padding(level) for size in image_shape]
    return allocate_aligned((*sizes, BLOCKS[level - 1][1] if level else 1))


def crop_padding(volume: np.ndarray, level: int) -> np.ndarray:
    """Return a view of the padded `volume` of `level` without its padding."""
    return volume[(slice(_get_padding(level), -_get_padding(level) or None),) * 3]


def _get_padding(level: int) -> int:
    return BLOCKS[level][0] // 2 if level < len(BLOCKS) else 0


class Activations:
    """Reusable buffers for one image's forward pass. The backward passes use the latest forward pass.

    Parameters
    ----------
    shape
        The shape (X, Y, Z) of the images.
    for_shap
        Whether to store the preactivations, which `compute_multipliers` needs.
    """

    def __init__(self, shape: Sequence[int], for_shap: bool = False) -> None:
        self.shape = tuple(shape)
        self.volumes = [allocate_padded_volume(shape, level) for level in range(len(BLOCKS) + 1)]
        output_shapes = [crop_padding(volume, level).shape for level, volume in enumerate(self.volumes)][1:]
        self.argmax_indices = [allocate_aligned(output_shape) for output_shape in output_shapes]
        self.preactivations = [
            allocate_aligned((*cell_counts, POOL_SIZE * for_shap, channel_count))
            for *cell_counts, channel_count in output_shapes
        ]
        self._patch = allocate_aligned((PATCH_SIZE,))
        # The backward kernels' origins and factors: one entry per pool position in the largest plane.
        max_entry_count = POOL_SIZE * output_shapes[0][1] * output_shapes[0][2] + 1
        self._entry_buffers = (np.zeros(max_entry_count, np.int64), np.zeros(max_entry_count, np.float32))

    def compute_features(self, blocks: BlockWeights, image: np.ndarray) -> np.ndarray:
        """Run the forward pass on `image` (X, Y, Z), and return the flattened input of the dense layer."""
        crop_padding(self.volumes[0], 0)[..., 0] = image
        for block, (source, target) in enumerate(zip(self.volumes, self.volumes[1:], strict=False)):
            compute_block_output(
                source,
                blocks.filters[block],
                blocks.biases[block],
                target,
                self.argmax_indices[block],
                self.preactivations[block],
                self._patch,
            )
        return self.volumes[-1].flatten()

    def compute_weight_gradients(
        self, blocks: BlockWeights, feature_gradients: np.ndarray
    ) -> list[np.ndarray]:
        """Backpropagate `feature_gradients` (feature,) to the weights, in Keras's order and shapes."""
        return self._backpropagate_gradients(blocks, feature_gradients, include_input=False)[0]

    def compute_input_gradient(self, blocks: BlockWeights, feature_gradients: np.ndarray) -> np.ndarray:
        """Backpropagate `feature_gradients` (feature,) to the image. Valid only at its nonzero voxels."""
        _, padded_gradient = self._backpropagate_gradients(blocks, feature_gradients, include_input=True)
        return crop_padding(padded_gradient, 0)[..., 0]

    def compute_multipliers(
        self, blocks: BlockWeights, reference: "Activations", feature_multipliers: np.ndarray
    ) -> np.ndarray:
        """Backpropagate Deep SHAP's `feature_multipliers` (feature,) to the image's voxels (X, Y, Z).

        `reference` holds the forward pass of the reference image. Its scratch buffers are used, so threads
        with different references may call this method concurrently.
        """
        target_multipliers = feature_multipliers.reshape(self.volumes[-1].shape)
        for block in reversed(range(len(BLOCKS))):
            source_multipliers = allocate_padded_volume(self.shape, block)
            accumulate_block_multipliers(
                self.preactivations[block],
                reference.preactivations[block],
                blocks.filter_rows[block],
                target_multipliers,
                source_multipliers,
                *reference._entry_buffers,
            )
            target_multipliers = source_multipliers
        return crop_padding(target_multipliers, 0)[..., 0]

    def _backpropagate_gradients(
        self, blocks: BlockWeights, feature_gradients: np.ndarray, include_input: bool
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """Return the gradients of the weights and of the padded image, which is empty unless included."""
        target_gradients = np.array(feature_gradients).reshape(self.volumes[-1].shape)
        weight_gradients: list[np.ndarray] = []
        for block in reversed(range(len(BLOCKS))):
            source, rows, filters = self.volumes[block], blocks.filter_rows[block], blocks.filters[block]
            row_gradients, bias_gradients = allocate_aligned(rows.shape), np.zeros_like(blocks.biases[block])
            source_gradients = allocate_aligned(source.shape if block or include_input else (0, 0, 0, 0))
            accumulate_block_gradients(
                source,
                rows,
                self.volumes[block + 1],
                self.argmax_indices[block],
                target_gradients,
                row_gradients,
                bias_gradients,
                source_gradients,
                *self._entry_buffers,
            )
            filter_gradients = np.moveaxis(row_gradients[..., : filters.shape[2] * filters.shape[3]], 0, 3)
            weight_gradients[:0] = [filter_gradients.reshape(filters.shape), bias_gradients]
            target_gradients = source_gradients
        return weight_gradients, target_gradients
