import numpy as np
import pytest
from preprocessing.phantoms import FLUID_INTENSITY, get_region_mask, make_darkened_head, make_head

from gashap.preprocessing.bias_field import normalize_intensity
from gashap.spatial.atlas import load_harvard_oxford
from gashap.spatial.grid import GRID_SHAPE
from gashap.spatial.template import load_brain_mask
from gashap.spatial.zones import dilate_mask, get_deep_white_matter_mask, get_lateral_ventricle_mask


def compute_max_relative_change(actual, expected, mask):
    mask = mask & (expected > 0.3)
    return np.abs(actual[mask] / expected[mask] - 1).max()


@pytest.mark.parametrize("correct_bias", [True, False])
@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_normalize_intensity_scales_white_matter_to_one(correct_bias, scale):
    image = normalize_intensity(make_head() * np.float32(scale), correct_bias)
    assert image.dtype == np.float32
    assert np.median(image[get_deep_white_matter_mask()]) == pytest.approx(1, abs=0.01)
    assert not image[~load_brain_mask()].any()


@pytest.mark.parametrize("seed", range(3))
def test_normalize_intensity_removes_smooth_field_only_if_enabled(seed):
    rng = np.random.default_rng(seed)
    position = np.indices(GRID_SHAPE).T / 45 - 1
    field = np.exp(position @ rng.uniform(-0.4, 0.4, 3) + position**2 @ rng.uniform(-0.3, 0, 3)).T
    biased = (make_head() * field).astype(np.float32)
    image, baseline = normalize_intensity(biased, True), normalize_intensity(make_head(), True)
    assert compute_max_relative_change(image, baseline, load_brain_mask()) < 0.005
    image, baseline = normalize_intensity(biased, False), normalize_intensity(make_head(), False)
    assert compute_max_relative_change(image, baseline, load_brain_mask()) > 0.1


@pytest.mark.parametrize("correct_bias", [True, False])
def test_normalize_intensity_keeps_regional_darkening_local(correct_bias):
    baseline = normalize_intensity(make_head(), correct_bias)
    random_names = np.random.default_rng(0).choice(load_harvard_oxford().names, 3)
    for name in ("Left Frontal Pole", "Left Hippocampus", *random_names):
        for fraction in (0.1, 0.5):
            image = normalize_intensity(make_darkened_head(name, fraction), correct_bias)
            assert compute_max_relative_change(image, baseline, ~get_region_mask(name)) < 0.001
            assert (
                compute_max_relative_change(image, baseline * (1 - fraction), get_region_mask(name)) < 0.001
            )


@pytest.mark.parametrize("correct_bias", [True, False])
def test_normalize_intensity_ignores_large_ventricles_and_lesion(correct_bias):
    lesion = np.zeros(GRID_SHAPE, bool)
    lesion[27:35, 45:55, 53:60] = True
    assert (lesion & get_deep_white_matter_mask()).sum() > 100
    for changed_mask in (dilate_mask(get_lateral_ventricle_mask(), 6), lesion):
        image = normalize_intensity(
            np.where(changed_mask, np.float32(FLUID_INTENSITY), make_head()), correct_bias
        )
        assert (
            compute_max_relative_change(image, normalize_intensity(make_head(), correct_bias), ~changed_mask)
            < 0.003
        )
