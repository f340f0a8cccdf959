"""The regional network, on generated parcel means whose homologues are correlated."""

from functools import cache

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from gashap.attribution.deep_shap import build_references, compute_shap_heatmap
from gashap.attribution.integrated_gradients import compute_integrated_gradients
from gashap.backends.dispatch import get_backend
from gashap.config.models import AttributionSettings
from gashap.features.parcellation import build_parcellation
from gashap.features.regional_scaling import FLUID, GREY_MATTER, INTENSITY, TISSUE, transform_means
from gashap.io.arrays import write_arrays
from gashap.models.loading import load_network
from gashap.spatial.atlas import load_builtin_atlas
from gashap.spatial.window import select_window
from gashap.training.regional import fit_regional_network

ATLAS = load_builtin_atlas("whole-brain")
PARCELLATION, WINDOW = build_parcellation(ATLAS), select_window("fitted", ATLAS)
BACKEND = get_backend("regional")
LABELS = np.arange(120) % 2
PAIR_INDICES = np.arange(120) // 2
LEFT, RIGHT, CAUDATE, PUTAMEN = (
    ATLAS.get_region_id(name) - 1
    for name in ("Left Hippocampus", "Right Hippocampus", "Left Caudate", "Right Putamen")
)
# For each region, the scans that change and by how many standard deviations of its independent noise.
PATTERNS = {
    "one side": {LEFT: -1.5 * LABELS},
    "both sides": {LEFT: -2.5 * LABELS, RIGHT: -2.5 * LABELS},
    "one of three": {
        region: -7 * LABELS * (index == PAIR_INDICES % 3)
        for index, region in enumerate([LEFT, CAUDATE, PUTAMEN])
    },
    "interaction": {CAUDATE: -6 * (PAIR_INDICES % 2), PUTAMEN: -6 * ((PAIR_INDICES + LABELS) % 2)},
}


def generate_means(pattern, seed, channels=(TISSUE, GREY_MATTER)):
    rng = np.random.default_rng(seed)
    independent, shared = rng.normal(size=(2, len(LABELS), len(PARCELLATION.roots), 4))
    deviations = (
        independent + shared + shared[:, PARCELLATION.homologues] + 2 * rng.normal(size=(len(LABELS), 1, 4))
    )
    for region, change in PATTERNS.get(pattern, {}).items():
        deviations[:, region, channels] += change[:, None]
    return [0.9, 0.6, 0.1, 0.8] * np.exp(0.02 * deviations)


@cache
def fit_network(pattern, seed=0, channels=(TISSUE, GREY_MATTER)):
    return fit_regional_network(generate_means(pattern, seed, channels), LABELS, PARCELLATION, WINDOW)


def assert_regions_recovered(network, new_means, expected_regions):
    inputs = network.scaling(transform_means(new_means))
    assert roc_auc_score(LABELS, BACKEND.predict_logits(network, inputs)) > 0.8
    attributions = np.array(
        [BACKEND.compute_attributions(network, row, build_references(network)) for row in inputs]
    )
    by_region = np.bincount(PARCELLATION.roots[network.scaling.parcels], abs(attributions).mean(axis=0))
    is_expected = np.isin(np.arange(len(by_region)), list(expected_regions))
    assert by_region[is_expected].min() > by_region[~is_expected].max()
    assert by_region[is_expected].sum() > 0.6 * by_region.sum()


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("pattern", PATTERNS)
def test_network_classifies_new_scans_by_changed_regions(pattern, seed):
    assert_regions_recovered(
        fit_network(pattern, seed), generate_means(pattern, 10 + seed), PATTERNS[pattern]
    )


def test_network_detects_intensity_change():
    new_means = generate_means("one side", 10, (INTENSITY,))
    assert_regions_recovered(fit_network("one side", 0, (INTENSITY,)), new_means, [LEFT])


def test_network_attributes_partial_volume_darkening_to_ventricle():
    means, ventricle = generate_means("none", 0), ATLAS.get_region_id("Left Lateral Ventricle") - 1
    widening = 0.1 * (np.random.default_rng(1).normal(size=len(LABELS)) + 1.5 * LABELS)
    means[:, [ventricle, CAUDATE], FLUID] *= np.exp(widening[:, None] * [1, 3])
    means[:, ventricle] *= [0.1, 0.1, 9, 0.5]
    means[:, CAUDATE, INTENSITY] *= np.exp(-widening)
    assert_regions_recovered(fit_regional_network(means, LABELS, PARCELLATION, WINDOW), means, [ventricle])


def test_network_accepts_single_signed_channel_with_constant_parcels():
    training, new_means = (np.log(generate_means("one side", seed)[..., :1]) for seed in (0, 10))
    training[:, :20] = 0
    assert_regions_recovered(fit_regional_network(training, LABELS, PARCELLATION, WINDOW), new_means, [LEFT])


def test_network_gives_finite_logits_after_fitting_four_scans():
    means = generate_means("none", 0)
    network = fit_regional_network(means[:4], LABELS[:4], PARCELLATION, WINDOW)
    assert np.isfinite(BACKEND.predict_logits(network, network.scaling(transform_means(means)))).all()


@pytest.mark.parametrize(("output", "background_count"), [("own_logit", 0), ("case_probability", 3)])
def test_heatmap_matches_between_engines(output, background_count):
    network, means = fit_network("interaction"), generate_means("interaction", 10)
    references = build_references(
        network, map(network.scaling, transform_means(means[1 : 1 + background_count]))
    )
    numpy_heatmap, shap_heatmap = (
        compute_shap_heatmap(
            network,
            network.scaling(transform_means(means[0])),
            references,
            AttributionSettings(output, engine=engine),
        )
        for engine in ("kernels", "shap")
    )
    np.testing.assert_allclose(numpy_heatmap, shap_heatmap, atol=1e-4 * abs(shap_heatmap).max())


def test_integrated_gradients_sum_to_logit_change():
    network = fit_network("interaction")
    inputs = network.scaling(transform_means(generate_means("interaction", 10)[0]))
    expected = np.subtract(*BACKEND.predict_logits(network, [inputs, 0 * inputs]))
    assert compute_integrated_gradients(network, inputs, 2000).sum() == pytest.approx(expected, abs=0.01)


def test_loaded_network_scores_masks_like_fitted_network(tmp_path):
    network = fit_network("one of three")
    write_arrays(tmp_path / "network.npz", **network.export_arrays())
    stored, means = load_network(tmp_path / "network.npz"), generate_means("one of three", 10)
    score_mask = BACKEND.create_mask_scorer(
        [(stored, list(stored.scaling(transform_means(means))))], len(means), 0
    )
    inputs, mask = network.scaling(transform_means(means)), WINDOW.crop_volume(ATLAS.labels == CAUDATE + 1)
    expected = BACKEND.predict_logits(network, inputs * (network.scaling.parcels == CAUDATE))
    np.testing.assert_allclose(score_mask(mask), expected, atol=1e-9)
    np.testing.assert_allclose(
        BACKEND.predict_logits(network, inputs * network.convert_mask(mask)), expected, atol=1e-9
    )
    np.testing.assert_allclose(score_mask(mask | ~mask), BACKEND.predict_logits(network, inputs), atol=1e-9)
