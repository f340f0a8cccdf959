"""The cache of one block's output cells, for all scans."""

from collections.abc import Sequence

import numpy as np

from gashap.backends.numba.blocks import allocate_padded_volume, crop_padding
from gashap.backends.numba.mask_kernels import find_slots, mark_input_cells, propagate_key_deltas
from gashap.jit.runtime import allocate_aligned
from gashap.models.architecture import BLOCKS

# Each block's minimum capacity, in masks. The last block's cache is small, and expensive to refill.
MIN_CACHED_MASKS = (1, 1, 4)


class CellCache:
    """Maps the 64-bit key of a cell to the slot that holds its values. A full cache is cleared.

    A key is a random linear hash of the keys in the cell's receptive field, and thus of the mask's voxels
    there. Two masks that are equal within a receptive field give its cell the same key.

    Parameters
    ----------
    image_shape
        The shape (X, Y, Z) of the scans.
    level
        The block's number, from 1.
    memory_bytes
        The limit on the size of `values`, unless `MIN_CACHED_MASKS` needs more.

    Attributes
    ----------
    keys, slots
        For each cell of the block's padded output, its current key and the slot of its latest lookup.
    values
        Shape (scan, slot, channel).
    offsets
        The flat indices of a receptive field in the block's padded input, relative to its origin.
    """

    def __init__(self, image_shape: Sequence[int], level: int, scan_count: int, memory_bytes: int) -> None:
        filter_size, channel_count = BLOCKS[level - 1]
        field_size = filter_size + 1
        output_shape = allocate_padded_volume(image_shape, level).shape[:3]
        self._input_shape = allocate_padded_volume(image_shape, level - 1).shape[:3]
        self.keys = np.zeros(output_shape, np.uint64)
        self.slots = np.zeros(self.keys.size, np.int32)
        rng = np.random.default_rng(level)
        self._hash_coefficients = rng.integers(2**64, size=(3, field_size), dtype=np.uint64) | 1
        self._padded_indices = crop_padding(np.arange(self.keys.size).reshape(output_shape), level).ravel()
        # An initial delta of 1 distinguishes a fully masked cell from the padding, whose key is 0.
        self._key_deltas = np.ones(crop_padding(self.keys, level).shape, np.uint64)
        input_indices = np.arange(np.prod(self._input_shape)).reshape(self._input_shape)
        self.offsets = input_indices[:field_size, :field_size, :field_size].ravel()
        self._origins = np.zeros(output_shape, np.int64)
        crop_padding(self._origins, level)[...] = input_indices[(slice(0, -filter_size, 2),) * 3]

        # Pages that are never written use no physical memory.
        min_capacity = MIN_CACHED_MASKS[level - 1] * self.keys.size + 1
        self._capacity = max(memory_bytes // (scan_count * channel_count * 4), min_capacity)
        self.values = allocate_aligned((scan_count, self._capacity, channel_count))
        self._table_keys = np.zeros(2 ** (2 * self._capacity).bit_length(), np.uint64)
        self._table_slots = np.zeros(len(self._table_keys), np.int32)
        self._used_slot_count = 1
        self.eviction_count = 0

    def update_keys(
        self, input_indices: np.ndarray, input_deltas: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Update `keys` after the keys at the flat `input_indices` changed by `input_deltas`.

        Returns
        -------
        The flat indices and the deltas of the changed `keys`, which are the next block's arguments.
        """
        propagate_key_deltas(
            input_indices, input_deltas, self._hash_coefficients, self._input_shape, self._key_deltas
        )
        cells = np.flatnonzero(self._key_deltas)
        indices, deltas = self._padded_indices[cells], self._key_deltas.ravel()[cells]
        self._key_deltas.ravel()[cells] = 0
        self.keys.ravel()[indices] += deltas
        return indices, deltas

    def assign_slots(self, cells: np.ndarray) -> tuple[np.ndarray, int]:
        """Set `slots` at the flat indices `cells`. Cache misses get consecutive slots for the caller to fill.

        Returns
        -------
        The origins of the receptive fields of the cache misses, and the first of their slots.
        """
        missing_cells = np.empty_like(cells)
        table = (self._table_keys, self._table_slots)
        miss_count = find_slots(
            self.keys.ravel(), cells, *table, self._used_slot_count, self._capacity, self.slots, missing_cells
        )
        if miss_count < 0:
            self._table_keys[:] = self._table_slots[:] = 0
            self._used_slot_count = 1
            self.eviction_count += 1
            return self.assign_slots(cells)
        self._used_slot_count += miss_count
        return self._origins.ravel()[missing_cells[:miss_count]], self._used_slot_count - miss_count

    def find_input_cells(self, origins: np.ndarray, input_cache: "CellCache") -> np.ndarray:
        """Return the flat indices of the cells of `input_cache` in the receptive fields at `origins`."""
        is_input = np.zeros(input_cache.keys.size, bool)
        mark_input_cells(origins, self.offsets, is_input)
        return np.flatnonzero(is_input)
