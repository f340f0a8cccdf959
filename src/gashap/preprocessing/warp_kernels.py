"""Numba kernels that interpolate through a displacement field.

Arrays are C-contiguous float32. A displacement (3, x, y, z) is in voxels of its own grid. Numba's cache
tracks only the file that defines a kernel, so the inlined functions stay in this file.
"""

from typing import Any

import numpy as np

from gashap.jit.runtime import compile_inlined, compile_kernel

ZERO = np.float32(0)
ONE = np.float32(1)
INDEX_STEP = np.uint64(1)  # Numba omits its check for negative indices if they are unsigned

Vector = tuple[Any, Any, Any]
Cell = tuple[Vector, Vector]  # the indices of the lower corner, and the offsets from it


@compile_inlined
def _locate_on_axis(position: Any, length: int) -> tuple[Any, Any]:
    position = min(max(ZERO, position), np.float32(length - 1))
    index = min(np.int32(position), np.int32(length - 2))
    return np.uint64(index), position - np.float32(index)


@compile_inlined
def _locate_cell(shape: tuple[int, ...], position: Vector) -> Cell:
    i, offset_x = _locate_on_axis(position[0], shape[0])
    j, offset_y = _locate_on_axis(position[1], shape[1])
    k, offset_z = _locate_on_axis(position[2], shape[2])
    return (i, j, k), (offset_x, offset_y, offset_z)


@compile_inlined
def _interpolate_linearly(start: Any, end: Any, offset: Any) -> Any:
    return start + offset * (end - start)


@compile_inlined
def _interpolate_plane(volume: np.ndarray, i: Any, cell: Cell) -> Any:
    (_, j, k), (_, offset_y, offset_z) = cell
    start = _interpolate_linearly(volume[i, j, k], volume[i, j, k + INDEX_STEP], offset_z)
    end = _interpolate_linearly(
        volume[i, j + INDEX_STEP, k], volume[i, j + INDEX_STEP, k + INDEX_STEP], offset_z
    )
    return _interpolate_linearly(start, end, offset_y)


@compile_inlined
def _interpolate_cell(volume: np.ndarray, cell: Cell) -> Any:
    i = cell[0][0]
    start, end = _interpolate_plane(volume, i, cell), _interpolate_plane(volume, i + INDEX_STEP, cell)
    return _interpolate_linearly(start, end, cell[1][0])


@compile_inlined
def _displace_voxel(displacement: np.ndarray, x: int, y: int, z: int) -> Vector:
    return (
        np.float32(x) + displacement[0, x, y, z],
        np.float32(y) + displacement[1, x, y, z],
        np.float32(z) + displacement[2, x, y, z],
    )


@compile_inlined
def _apply_matrix(matrix: np.ndarray, position: Vector) -> Vector:
    x, y, z = position
    return (
        matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2] * z + matrix[0, 3],
        matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2] * z + matrix[1, 3],
        matrix[2, 0] * x + matrix[2, 1] * y + matrix[2, 2] * z + matrix[2, 3],
    )


@compile_kernel
def sample_displaced_volume(
    volume: np.ndarray, matrix: np.ndarray, displacement: np.ndarray, mask: np.ndarray, output: np.ndarray
) -> None:
    """Within `mask`, interpolate `volume` at `matrix @ (index + displacement)`, clamped to its edges."""
    for x in range(mask.shape[0]):
        for y in range(mask.shape[1]):
            for z in range(mask.shape[2]):
                if mask[x, y, z]:
                    position = _apply_matrix(matrix, _displace_voxel(displacement, x, y, z))
                    output[x, y, z] = _interpolate_cell(volume, _locate_cell(volume.shape, position))


@compile_kernel
def compose_update(
    displacement: np.ndarray,
    terms: np.ndarray,
    gain: float,
    damping: float,
    max_step: float,
    output: np.ndarray,
) -> None:
    """Compose `displacement` with a Gauss-Newton step of at most `max_step` voxels.

    The step is `gain * terms[:3] / (terms[3] + damping)`.
    """
    shape = displacement.shape[1:]
    for x in range(shape[0]):
        for y in range(shape[1]):
            for z in range(shape[2]):
                if terms[3, x, y, z] == 0:
                    for axis in range(3):
                        output[axis, x, y, z] = displacement[axis, x, y, z]
                    continue
                u, v, w = terms[0, x, y, z], terms[1, x, y, z], terms[2, x, y, z]
                curvature = (terms[3, x, y, z] + np.float32(damping)) / np.float32(gain)
                scale = ONE / max(curvature, np.sqrt(u * u + v * v + w * w) / np.float32(max_step))
                u, v, w = scale * u, scale * v, scale * w
                cell = _locate_cell(shape, (np.float32(x) + u, np.float32(y) + v, np.float32(z) + w))
                output[0, x, y, z] = u + _interpolate_cell(displacement[0], cell)
                output[1, x, y, z] = v + _interpolate_cell(displacement[1], cell)
                output[2, x, y, z] = w + _interpolate_cell(displacement[2], cell)


@compile_inlined
def _subtract_vectors(first: Vector, second: Vector) -> Vector:
    return first[0] - second[0], first[1] - second[1], first[2] - second[2]


@compile_inlined
def _compute_edges(padded: np.ndarray, x: int, y: int, z: int, axis: Vector) -> tuple[Vector, Vector]:
    center = _displace_voxel(padded, x, y, z)
    previous_point = _displace_voxel(padded, x - axis[0], y - axis[1], z - axis[2])
    next_point = _displace_voxel(padded, x + axis[0], y + axis[1], z + axis[2])
    return _subtract_vectors(center, previous_point), _subtract_vectors(next_point, center)


@compile_kernel
def compute_corner_determinants(padded: np.ndarray, mean: np.ndarray, minimum: np.ndarray) -> None:
    """Compute the `mean` and the `minimum` (x, y, z) of each voxel's 8 one-sided Jacobian determinants.

    `padded` is a displacement with one more voxel on each side than the outputs.
    """
    for x in range(mean.shape[0]):
        for y in range(mean.shape[1]):
            for z in range(mean.shape[2]):
                edges_x = _compute_edges(padded, x + 1, y + 1, z + 1, (1, 0, 0))
                edges_y = _compute_edges(padded, x + 1, y + 1, z + 1, (0, 1, 0))
                edges_z = _compute_edges(padded, x + 1, y + 1, z + 1, (0, 0, 1))
                total, min_determinant = ZERO, np.float32(np.inf)
                for a, b, c in edges_x:
                    for d, e, f in edges_y:
                        for g, h, i in edges_z:
                            determinant = g * (b * f - c * e) + h * (c * d - a * f) + i * (a * e - b * d)
                            total += determinant
                            min_determinant = min(min_determinant, determinant)
                mean[x, y, z], minimum[x, y, z] = total / 8, min_determinant
