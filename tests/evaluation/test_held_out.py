import numpy as np
import pandas as pd
import pytest
from evaluation.stub_task import StubScoreTask
from linear_problems import CUBE_VOXEL_COUNT, REGION_COUNT, REGION_IDS, build_cube_masks
from scipy.special import expit
from sklearn.metrics import log_loss

from gashap.config.search import EvaluationSettings
from gashap.evaluation.held_out import build_evaluation_masks, draw_random_mask, score_test_set

MASKS = build_cube_masks()
OUT_OF_FOLD = pd.DataFrame({"label": [0, 1] * 4, "network": ["fold-0"] * 4 + ["fold-1"] * 4})
TEST_SCANS = pd.DataFrame({"scan": [*"abcdef"], "subject": [*"abcdef"], "label": [0, 0, 0, 0, 1, 1]})
TEST_LABELS = TEST_SCANS["label"].to_numpy()


def build_network_logits(test_logits, offsets=(0, 0)):
    """Each network's out-of-fold logits, -1 or 1 by label, and then `test_logits`, all plus its offset."""
    return [np.concatenate([[-1, 1, -1, 1], test_logits]) + offset for offset in offsets]


def score_logits(logits, calibrate=False):
    settings = EvaluationSettings(calibrate=calibrate)
    return score_test_set(StubScoreTask(), OUT_OF_FOLD, TEST_SCANS, logits, settings, 0)


def count_region_voxels(mask):
    labels = MASKS.window.crop_volume(MASKS.atlas.labels)
    return [mask[labels == region_id].sum() for region_id in REGION_IDS]


@pytest.mark.parametrize(
    ("random_margins", "expected_p"),
    [([1, 0, -1, 1.9], 1 / 5), ([3, 2, 1, 0, -1, 0.5], 3 / 7), ([3, 4], 1)],
    ids=["all_worse", "one_better_and_one_tied", "all_better"],
)
def test_random_mask_p_is_rank_of_final_mask_loss(random_margins, expected_p):
    margins = {"full": 5, "masked": 2} | {f"random-{i}": margin for i, margin in enumerate(random_margins)}
    logits = {name: build_network_logits(margin * (2 * TEST_LABELS - 1)) for name, margin in margins.items()}
    scores, table = score_logits(logits)
    assert scores["random_masks"]["p"] == pytest.approx(expected_p)
    assert scores["random_masks"]["log_losses"] == pytest.approx(-np.log(expit(random_margins)))
    assert list(scores) == ["full", "masked", "random_masks"]
    assert table.columns.tolist() == ["scan", "subject", "label", "full", "masked"]


def test_mask_log_loss_is_balanced_loss_of_mean_network_logit():
    first, second = np.random.default_rng(0).normal(size=(2, len(TEST_SCANS)))
    by_network = [build_network_logits(first)[0], build_network_logits(second)[0]]
    scores, table = score_logits({"masked": by_network, "random-0": by_network})
    expected = log_loss(TEST_LABELS, expit((first + second) / 2), sample_weight=1 + TEST_LABELS)
    assert scores["random_masks"]["mask_log_loss"] == pytest.approx(expected)
    np.testing.assert_allclose(table["masked"], (first + second) / 2, atol=1e-8)


def test_score_test_set_calibrates_each_mask_on_out_of_fold_scans():
    test_logits = np.random.default_rng(0).normal(size=len(TEST_SCANS))
    offsets = {"full": (5, -3), "masked": (1, 2)}
    logits = {name: build_network_logits(test_logits, offsets[name]) for name in offsets}
    scores, table = score_logits(logits, calibrate=True)
    assert "random_masks" not in scores
    for name in offsets:
        assert scores[name]["calibration"]["offsets"] == pytest.approx(offsets[name])
        # Platt's targets for four scans a group are 1/6 and 5/6, so a logit of 1 becomes log(5).
        np.testing.assert_allclose(table[name], np.log(5) * test_logits, atol=1e-6)


def test_draw_random_mask_takes_whole_regions_uniformly_and_truncates_one():
    rng, voxel_count = np.random.default_rng(0), 2 * CUBE_VOXEL_COUNT + 5
    masks = [draw_random_mask(MASKS, voxel_count, rng) for _ in range(200)]
    assert {mask.sum() for mask in masks} == {voxel_count}
    counts = np.array([count_region_voxels(mask) for mask in masks])
    assert (np.sort(counts) == [0, 0, 0, 5, CUBE_VOXEL_COUNT, CUBE_VOXEL_COUNT]).all()
    assert (counts > 0).mean(axis=0) == pytest.approx(0.5, abs=0.12)


def test_draw_random_mask_is_limited_to_atlas():
    mask = draw_random_mask(MASKS, 1000, np.random.default_rng(0))
    np.testing.assert_array_equal(mask, MASKS.window.crop_volume(MASKS.atlas.labels > 0))


def test_build_evaluation_masks_matches_random_masks_to_final_volume():
    masks = build_evaluation_masks(MASKS, np.array([2, 0, 1, 0, 0, 0]), 2, seed=0)
    voxel_count, window_size = CUBE_VOXEL_COUNT + 1, 32 * 8 * 8  # an eroded cube is one voxel
    assert {name: mask.sum() for name, mask in masks.items()} == {
        "full": window_size,
        "masked": voxel_count,
        "complement": window_size - voxel_count,
        "empty": 0,
        "random-0": voxel_count,
        "random-1": voxel_count,
    }
    assert (masks["random-0"] != masks["random-1"]).any()


def test_build_evaluation_masks_omits_random_masks_for_empty_selection():
    masks = build_evaluation_masks(MASKS, np.zeros(REGION_COUNT, np.uint8), 2, seed=0)
    assert list(masks) == ["full", "masked", "complement", "empty"]
