"""The smoothest displacement field with a prescribed divergence, by sparse least squares."""

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.linalg import LinearOperator, cg

RELATIVE_TOLERANCE = 0.02
MAX_ITERATIONS = 400


class DivergenceSolver:
    """Minimises |grad u|^2 + sum(weights * (div u - divergence)^2), with u = 0 outside `movable_mask`.

    Parameters
    ----------
    movable_mask
        Shape (X, Y, Z), boolean, False in the two outermost layers.
    weights
        Shape (X, Y, Z), dimensionless and not negative.
    voxel_size
        Shape (3,), in mm.
    """

    def __init__(self, movable_mask: np.ndarray, weights: np.ndarray, voxel_size: np.ndarray) -> None:
        self._shape = movable_mask.shape
        self._nodes = np.flatnonzero(movable_mask)
        self._rows = np.flatnonzero(ndimage.binary_dilation(movable_mask))
        self._weights = weights.ravel()[self._rows].astype(np.float32)
        self._column_of_voxel = np.full(movable_mask.size, -1, np.int32)
        self._column_of_voxel[self._nodes] = np.arange(len(self._nodes))

        strides = np.array([self._shape[1] * self._shape[2], self._shape[2], 1])
        self._divergence = sparse.hstack(
            [self._build_stencil(self._rows, [-stride, stride], [-0.5, 0.5]) for stride in strides], "csr"
        )
        self._adjoint = self._divergence.T.tocsr()
        couplings = voxel_size**-2.0
        laplacian = self._build_stencil(
            self._nodes, [0, *strides, *-strides], [2 * couplings.sum(), *-couplings, *-couplings]
        )
        # The unknowns are in voxels and the smoothness term is in mm.
        self._stiffness = [laplacian * np.float32(size**2) for size in voxel_size]

    def solve_displacement(self, divergence: np.ndarray) -> np.ndarray:
        """Solve for the displacement in voxels, shape (3, X, Y, Z), for a `divergence` of shape (X, Y, Z)."""
        right_hand_side = self._adjoint @ (self._weights * divergence.ravel()[self._rows].astype(np.float32))
        operator = LinearOperator((len(right_hand_side),) * 2, self._multiply_system, dtype=np.float32)
        # The caller measures the result and corrects it, so an inexact solution is sufficient.
        solution, _ = cg(operator, right_hand_side, rtol=RELATIVE_TOLERANCE, maxiter=MAX_ITERATIONS)
        displacement = np.zeros((3, len(self._column_of_voxel)), np.float32)
        displacement[:, self._nodes] = solution.reshape(3, -1)
        return displacement.reshape(3, *self._shape)

    def _multiply_system(self, vector: np.ndarray) -> np.ndarray:
        product = self._adjoint @ (self._weights * (self._divergence @ vector))
        for axis, stiffness in enumerate(self._stiffness):
            product.reshape(3, -1)[axis] += stiffness @ vector.reshape(3, -1)[axis]
        return product

    def _build_stencil(self, rows: np.ndarray, offsets: list[int], values: list[float]) -> sparse.csr_array:
        """Build the matrix that applies a stencil, with flat index `offsets`, at the voxels in `rows`."""
        columns = self._column_of_voxel[rows[:, None] + offsets]
        is_node = columns >= 0
        entries = np.broadcast_to(np.array(values, np.float32), columns.shape)[is_node]
        row_starts = np.append(0, is_node.sum(axis=1).cumsum()).astype(np.int32)
        return sparse.csr_array((entries, columns[is_node], row_starts), (len(rows), len(self._nodes)))
