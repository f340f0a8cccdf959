"""Each kernel's throughput as a fraction of this machine's float32 matrix-product throughput, on one core.

    OMP_NUM_THREADS=1 python benchmarks/kernels.py RESULTS

Only the multiply-adds that a kernel must do are counted, not those of a dense convolution.
"""

import sys
from pathlib import Path

import numpy as np
from measure import time_call
from stages import open_study

from gashap.backends.numba.blocks import Activations, BlockWeights, crop_padding
from gashap.backends.numba.forward_kernels import POOL_SIZE, ZERO_INPUT

MATRIX_SIZE = 1500
REPEAT_COUNT = 10


def measure_gflops(multiply_add_count, function):
    """Return the GFLOP/s of the fastest of `REPEAT_COUNT` calls of `function`."""
    return 2e-9 * multiply_add_count / min(time_call(function).seconds for _ in range(REPEAT_COUNT))


def print_kernel_throughput():
    """Measure each kernel on the first network and two scans of the study in `sys.argv[1]`."""
    network, (image, reference_image, *_) = next(open_study(Path(sys.argv[1])).iterate_inputs())
    blocks = BlockWeights(network.block_weights)
    scan, reference = (Activations(image.shape, for_shap=True) for _ in range(2))
    feature_gradients = np.ones_like(scan.compute_features(blocks, image))
    reference.compute_features(blocks, reference_image)
    tap_counts = np.array([filters[..., 0].size for filters in blocks.filters])
    computed_masks = [argmax_indices != ZERO_INPUT for argmax_indices in scan.argmax_indices]
    outputs = [
        [crop_padding(activations.volumes[level], level) for activations in (scan, reference)]
        for level in (1, 2, 3)
    ]
    active_counts = [
        (is_computed & (scan_output > 0)).sum()
        for is_computed, (scan_output, _) in zip(computed_masks, outputs, strict=True)
    ]
    changed_counts = [(scan_output != reference_output).sum() for scan_output, reference_output in outputs]
    matrix, forward_only = np.ones((MATRIX_SIZE, MATRIX_SIZE), np.float32), Activations(image.shape)
    gflops_by_kernel = {
        "matrix product": measure_gflops(MATRIX_SIZE**3, lambda: matrix @ matrix),
        "forward": measure_gflops(
            POOL_SIZE * tap_counts @ [is_computed.sum() for is_computed in computed_masks],
            lambda: forward_only.compute_features(blocks, image),
        ),
        # The first block computes no input gradient.
        "gradients": measure_gflops(
            tap_counts * [1, 2, 2] @ active_counts,
            lambda: scan.compute_weight_gradients(blocks, feature_gradients),
        ),
        "SHAP multipliers": measure_gflops(
            tap_counts @ changed_counts,
            lambda: scan.compute_multipliers(blocks, reference, feature_gradients),
        ),
    }
    for name, gflops in gflops_by_kernel.items():
        print(f"{name:18}{gflops:7.1f} GFLOP/s{gflops / gflops_by_kernel['matrix product']:6.0%}")


if __name__ == "__main__":
    print_kernel_throughput()
