"""The caches and shortcuts of the Numba backend, which must not change any result."""

import numpy as np
import pytest
from plain_keras import build_plain_cnn, compute_plain_logits
from small_networks import SHAPE, generate_cnn, generate_images

from gashap.backends.numba.blocks import Activations, BlockWeights
from gashap.backends.numba.mask_scorer import CachedMaskScorer


@pytest.fixture(name="groups", scope="module")
def generate_groups():
    rng = np.random.default_rng(0)
    return [(generate_cnn(rng), generate_images(rng, image_count)) for image_count in (5, 2)]


@pytest.fixture(name="masks", scope="module")
def generate_masks():
    """Empty, full, one voxel, and then masks that each invert a box in one of the previous three."""
    rng = np.random.default_rng(1)
    masks = [np.zeros(SHAPE, bool), np.ones(SHAPE, bool), np.zeros(SHAPE, bool)]
    masks[-1][-1, -1, -1] = True
    for _ in range(40):
        mask = masks[-rng.integers(1, 4)].copy()
        mask[tuple(slice(start, start + rng.integers(1, 12)) for start in rng.integers(SHAPE))] ^= True
        masks.append(mask)
    return masks


@pytest.fixture(name="expected_logits", scope="module")
def compute_expected_logits(groups, masks):
    """Shape (mask, scan)."""
    group_logits = [
        compute_plain_logits(build_plain_cnn(network), np.concatenate([images * mask for mask in masks]))
        for network, images in groups
    ]
    return np.hstack([logits.reshape(len(masks), -1) for logits in group_logits])


@pytest.mark.parametrize("memory_mb", [50, 0])
def test_mask_scorer_matches_keras_with_and_without_evictions(groups, masks, expected_logits, memory_mb):
    scorer = CachedMaskScorer(groups, 7, memory_mb)
    logits = np.array([scorer(mask) for mask in masks])
    assert all(scorer.evictions) if memory_mb == 0 else not any(scorer.evictions)
    assert expected_logits.std(axis=0).min() > 0.01
    np.testing.assert_allclose(logits, expected_logits, atol=1e-4)


def test_mask_scorer_is_independent_of_mask_order_and_cache_size(groups, masks):
    large_scorer, small_scorer = CachedMaskScorer(groups, 7, 50), CachedMaskScorer(groups, 7, 0)
    np.testing.assert_array_equal(
        [large_scorer(mask) for mask in masks], [small_scorer(mask) for mask in masks[::-1]][::-1]
    )


def test_weight_gradients_are_unchanged_by_skipping_zero_receptive_fields():
    rng = np.random.default_rng(0)
    network, (image,), activations = generate_cnn(rng), generate_images(rng, 1), Activations(SHAPE)
    blocks = BlockWeights(network.block_weights)
    feature_gradients = rng.standard_normal(len(network.hidden_kernel), np.float32)
    gradients = []
    for offset in (0, 1e-20):
        activations.compute_features(blocks, image + np.float32(offset))
        gradients.append(activations.compute_weight_gradients(blocks, feature_gradients))
    for skipped, computed in zip(*gradients, strict=True):
        np.testing.assert_allclose(skipped, computed, atol=1e-6)
