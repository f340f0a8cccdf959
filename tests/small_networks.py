"""Networks with random weights, and random images, on a small window. Imports no TensorFlow or Numba."""

import numpy as np

from gashap.features.parcellation import Parcellation
from gashap.features.regional_scaling import RegionalScaling
from gashap.features.voxel_scaling import VoxelScaling
from gashap.models.architecture import BLOCKS
from gashap.models.cnn import CnnNetwork
from gashap.models.regional import RegionalNetwork
from gashap.spatial.window import Window

SHAPE = (24, 32, 16)
PARCEL_COUNT = 4
# 1 + the index of each voxel's parcel. The parcels are equal slabs along x.
PARCEL_IMAGE = 1 + np.indices(SHAPE)[0] * PARCEL_COUNT // SHAPE[0]


def generate_cnn(rng, shape=SHAPE, unit_count=64):
    """A CNN with He-normal kernels, nonzero biases and the identity scaling."""
    kernel_shapes, channel_count = [], 1
    for kernel_size, filter_count in BLOCKS:
        kernel_shapes.append((kernel_size, kernel_size, kernel_size, channel_count, filter_count))
        channel_count = filter_count
    kernel_shapes += [(np.prod(shape) // 8**3 * channel_count, unit_count), (unit_count, 2)]
    weights = []
    for kernel_shape in kernel_shapes:
        fan_in = np.prod(kernel_shape[:-1])
        weights.append(rng.normal(0, np.sqrt(2 / fan_in), kernel_shape).astype(np.float32))
        weights.append(rng.normal(0, 0.1, kernel_shape[-1]).astype(np.float32))
    scaling = VoxelScaling("centred", np.zeros(shape, np.float32), np.float32(1))
    return CnnNetwork(weights, Window((0, 0, 0), shape), scaling)


def generate_regional_network(rng, input_count=7, unit_count=12):
    """A regional network on the parcels of `PARCEL_IMAGE`, each input of which reads a random parcel."""
    window, indices = Window((8, 4, 2), SHAPE), np.arange(PARCEL_COUNT)
    parcellation = Parcellation(window.embed_volume(PARCEL_IMAGE.astype(np.uint16))[None], indices, indices)
    parcels = rng.integers(PARCEL_COUNT, size=input_count)
    scaling = RegionalScaling(
        np.zeros(PARCEL_COUNT), np.zeros((PARCEL_COUNT, 0)), np.eye(PARCEL_COUNT)[:, parcels], parcels
    )
    weight_shapes = [(input_count, unit_count), (unit_count,), (unit_count,), ()]
    weights = [rng.normal(0, 0.5, weight_shape) for weight_shape in weight_shapes]
    return RegionalNetwork(window, parcellation, scaling, *weights)


def generate_images(rng, image_count, shape=SHAPE):
    """Gaussian noise with a corner of zeros, as a scan has outside the brain."""
    images = rng.standard_normal((image_count, *shape), np.float32)
    images[:, :9, :10] = 0
    return images
