"""The logits of masked scans, recomputing only the cells that are not cached from an earlier mask."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise

import numpy as np

from gashap.backends.numba.blocks import BlockWeights, allocate_padded_volume, crop_padding
from gashap.backends.numba.cell_cache import CellCache
from gashap.backends.numba.forward_kernels import PATCH_SIZE
from gashap.backends.numba.mask_kernels import (
    SCAN_TILE_SIZE,
    UNIT_TILE_SIZE,
    compute_cells_from_cache,
    compute_cells_from_voxels,
    update_hidden_sums,
)
from gashap.jit.runtime import allocate_aligned, copy_aligned, get_thread_count, map_in_threads
from gashap.models.architecture import BLOCKS
from gashap.models.cnn import CnnNetwork

# The fractions of `memory_mb` for each block's cache, and last for the snapshots.
MEMORY_FRACTIONS = (0.45, 0.25, 0.2, 0.1)
MIN_SNAPSHOT_COUNT = 12

# Features and dense weights are quantised to these steps. Every product is then an integer multiple of one
# step, and float64 adds them exactly while a sum stays below 2**9. A mask's logits therefore do not depend
# on the snapshot that they were updated from, and a resumed or distributed search gives the same result.
FEATURE_STEP = 2.0**-18
WEIGHT_STEP = 2.0**-26


@dataclass
class _Shard:
    """A range of one network's scans, which one thread processes."""

    network: CnnNetwork
    blocks: BlockWeights
    hidden_weights: np.ndarray
    scans: slice

    def allocate_hidden_sums(self) -> np.ndarray:
        """Allocate zeros in the layout of `update_hidden_sums`."""
        scan_count = self.scans.stop - self.scans.start
        padded_count = scan_count + -scan_count % SCAN_TILE_SIZE
        return allocate_aligned((self.hidden_weights.shape[1], padded_count, UNIT_TILE_SIZE), float)


@dataclass
class _Snapshot:
    """The last block's slots and each shard's hidden sums, for one scored mask."""

    slots: np.ndarray
    hidden_sums: list[np.ndarray]


class CachedMaskScorer:
    """Computes the logits of a fixed set of scans under successive masks.

    Parameters
    ----------
    groups
        Each network with its scans, cropped to its window and scaled. Logits are in the order of the scans.
    scan_count
        The total number of scans in `groups`.
    memory_mb
        The limit on the caches. They always hold at least one whole mask and `MIN_SNAPSHOT_COUNT` snapshots.
    """

    def __init__(
        self,
        groups: Iterable[tuple[CnnNetwork, Sequence[np.ndarray]]],
        scan_count: int,
        memory_mb: float = 1500,
    ) -> None:
        self._shards: list[_Shard] = []
        self._shard_indices_by_thread: list[list[int]] = [[] for _ in range(get_thread_count())]
        for network, images in groups:
            if not self._shards:
                self._allocate_buffers(network, scan_count, memory_mb * 2**20)
            self._add_group(network, images)
        self._snapshots: list[_Snapshot] = []  # least recently used first

    @property
    def evictions(self) -> list[int]:
        """The number of times that each block's cache has been cleared."""
        return [cache.eviction_count for cache in self._caches]

    def __call__(self, mask: np.ndarray) -> np.ndarray:
        """Compute the logits (scan,), with the voxels outside the boolean `mask` (X, Y, Z) set to zero."""
        self._set_mask(mask & self._nonzero_mask)

        feature_cache = self._caches[-1]
        eviction_count = feature_cache.eviction_count
        misses = [feature_cache.assign_slots(np.arange(feature_cache.keys.size))]
        for cache, next_cache in zip(self._caches[-2::-1], self._caches[:0:-1], strict=True):
            misses.insert(0, cache.assign_slots(next_cache.find_input_cells(misses[0][0], cache)))
        if feature_cache.eviction_count > eviction_count:
            self._snapshots.clear()

        base = self._select_nearest_snapshot(feature_cache.slots)
        changed_cells = np.flatnonzero(base.slots != feature_cache.slots)
        current = _Snapshot(feature_cache.slots.copy(), list(base.hidden_sums))

        def score_shard(index: int) -> np.ndarray:
            shard = self._shards[index]
            sums = current.hidden_sums[index] = copy_aligned(base.hidden_sums[index])
            self._compute_missing_cells(shard, misses)
            features = feature_cache.values[shard.scans]
            scratch = np.zeros((sums.shape[1], features.shape[2]))
            update_hidden_sums(
                features, changed_cells, base.slots, current.slots, shard.hidden_weights, sums, scratch
            )
            scan_sums = sums.swapaxes(0, 1).reshape(len(scratch), -1)
            return shard.network.compute_logits(scan_sums[: len(features), : len(shard.network.hidden_bias)])

        logits_by_thread = map_in_threads(
            lambda indices: [score_shard(index) for index in indices], self._shard_indices_by_thread
        )
        logits = dict(zip(chain(*self._shard_indices_by_thread), chain(*logits_by_thread), strict=True))
        self._snapshots = [*self._snapshots[-self._max_snapshot_count :], current]
        return np.concatenate([logits[index] for index in range(len(self._shards))])

    def _allocate_buffers(self, network: CnnNetwork, scan_count: int, memory_bytes: float) -> None:
        shape = network.window.shape
        self._padded_mask = allocate_padded_volume(shape, 0)[..., 0]
        self._padded_images = allocate_aligned((scan_count, *self._padded_mask.shape))
        self._nonzero_mask = np.zeros(shape, bool)
        self._previous_mask = np.zeros(shape, bool)
        flat_indices = np.arange(self._padded_mask.size).reshape(self._padded_mask.shape)
        self._padded_indices = crop_padding(flat_indices, 0).ravel()
        rng = np.random.default_rng(0)
        self._voxel_keys = rng.integers(2**64, size=self._nonzero_mask.size, dtype=np.uint64)
        self._caches = [
            CellCache(shape, level, scan_count, int(memory_bytes * MEMORY_FRACTIONS[level - 1]))
            for level in range(1, len(BLOCKS) + 1)
        ]
        snapshot_bytes = scan_count * len(network.hidden_bias) * 8
        self._max_snapshot_count = MIN_SNAPSHOT_COUNT + int(
            memory_bytes * MEMORY_FRACTIONS[-1] / snapshot_bytes
        )

    def _add_group(self, network: CnnNetwork, images: Sequence[np.ndarray]) -> None:
        """Copy one network's `images` and weights, and divide the images into shards."""
        group_start = self._shards[-1].scans.stop if self._shards else 0
        group_stop = group_start + len(images)
        for scan, image in enumerate(images, start=group_start):
            crop_padding(self._padded_images[scan], 0)[...] = image
            self._nonzero_mask |= image != 0
        blocks, hidden_weights = (
            BlockWeights(network.block_weights),
            _tile_hidden_kernel(network.hidden_kernel),
        )
        # Drop the reference to the dense kernel, which is nearly all of a network's memory.
        network = replace(network, weights=[*network.weights[:-4], np.empty(0), *network.weights[-3:]])
        # Each thread gets a contiguous range, since all threads that share a network must read its weights.
        thread_count = len(self._shard_indices_by_thread)
        scans_per_thread = len(self._padded_images) / thread_count
        split_points = group_start + SCAN_TILE_SIZE * np.rint(
            (scans_per_thread * np.arange(1, thread_count) - group_start) / SCAN_TILE_SIZE
        )
        bounds = [group_start, *split_points.clip(group_start, group_stop).astype(int).tolist(), group_stop]
        for shard_indices, (start, stop) in zip(self._shard_indices_by_thread, pairwise(bounds), strict=True):
            if start < stop:
                shard_indices.append(len(self._shards))
                self._shards.append(_Shard(network, blocks, hidden_weights, slice(start, stop)))

    def _set_mask(self, mask: np.ndarray) -> None:
        """Update the padded mask and all keys, from the voxels that differ from the previous mask."""
        changed_voxels = np.flatnonzero(mask != self._previous_mask)
        indices, is_added = self._padded_indices[changed_voxels], mask.ravel()[changed_voxels]
        self._previous_mask, self._padded_mask.ravel()[indices] = mask, is_added
        key_deltas = np.where(is_added, self._voxel_keys[changed_voxels], -self._voxel_keys[changed_voxels])
        for cache in self._caches:
            indices, key_deltas = cache.update_keys(indices, key_deltas)

    def _select_nearest_snapshot(self, slots: np.ndarray) -> _Snapshot:
        """Return the snapshot with the smallest Hamming distance to `slots`, and mark it as recently used."""
        if not self._snapshots:
            return _Snapshot(np.zeros_like(slots), [shard.allocate_hidden_sums() for shard in self._shards])
        distances = (np.stack([snapshot.slots for snapshot in self._snapshots]) != slots).sum(axis=1)
        self._snapshots.append(self._snapshots.pop(distances.argmin()))
        return self._snapshots[-1]

    def _compute_missing_cells(self, shard: _Shard, misses: Sequence[tuple[np.ndarray, int]]) -> None:
        """Fill the slots of `misses`, which has each block's result of `CellCache.assign_slots`."""
        patch = allocate_aligned((PATCH_SIZE,))
        for block, (cache, (origins, first_slot)) in enumerate(zip(self._caches, misses, strict=True)):
            filters, biases = shard.blocks.filters[block], shard.blocks.biases[block]
            arguments = (filters, biases, cache.values[shard.scans], first_slot, patch)
            if block == 0:
                compute_cells_from_voxels(
                    self._padded_images[shard.scans], self._padded_mask, origins, *arguments
                )
            else:
                input_cache = self._caches[block - 1]
                compute_cells_from_cache(
                    input_cache.values[shard.scans], input_cache.slots, origins, cache.offsets, *arguments
                )
        _quantize_values(cache.values[shard.scans, first_slot : first_slot + len(origins)], FEATURE_STEP)


def _tile_hidden_kernel(kernel: np.ndarray) -> np.ndarray:
    """Convert `kernel` (feature, unit) to the quantised `weights` of `update_hidden_sums`."""
    if padding := -kernel.shape[1] % UNIT_TILE_SIZE:
        kernel = np.pad(kernel, [(0, 0), (0, padding)])
    tiles = kernel.reshape(-1, BLOCKS[-1][1], kernel.shape[1] // UNIT_TILE_SIZE, UNIT_TILE_SIZE)
    weights = copy_aligned(tiles.swapaxes(1, 2))
    _quantize_values(weights, WEIGHT_STEP)
    return weights


def _quantize_values(values: np.ndarray, step: float) -> None:
    """Round `values` to multiples of `step`, in place."""
    values /= step
    np.rint(values, out=values)
    values *= step
