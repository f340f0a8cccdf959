"""Classical analyses of a study's own maps, on the scans outside its test set."""

from collections.abc import Iterator

import numpy as np
from nilearn.mass_univariate import permuted_ols
from scipy import ndimage, stats
from sklearn.linear_model import LogisticRegressionCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from gashap.features.covariate_adjustment import fit_covariate_adjustment, remove_covariate_trend
from gashap.features.regional_scaling import (
    FLUID,
    GREY_MATTER,
    INTENSITY,
    TISSUE,
    find_measures,
    transform_means,
)
from gashap.pipeline.study import Study
from gashap.preprocessing.resampling import FWHM_PER_SIGMA
from gashap.spatial.grid import VOXEL_MM
from gashap.spatial.template import load_brain_mask
from gashap.stats.adjustment import AdjustedMeasures
from gashap.stats.linear_models import compute_adjustment_cost, standardize_design

SIGNIFICANCE = 0.05
LASSO_STRENGTHS = np.logspace(-1.4, 0.6, 9)
LASSO_MIN_T = 3
VBM_FWHM_MM = 8
VBM_PERMUTATION_COUNT = 500
VBM_MIN_REGION_FRACTION = 0.5
COARSE_GRID = (slice(None, None, 2),) * 3  # 4 mm samples maps of that smoothness densely enough


class Baselines:
    """Each `select` method yields the name of a variant, and the indices of the regions that it selects."""

    def __init__(self, study: Study) -> None:
        scans = study.explained_scans
        self._study, self._labels = study, scans["label"].to_numpy()
        self._voxels = np.array([_smooth_channels(study.read_map(scan)) for scan in scans["scan"]])
        stacked = study.get_parcel_means(scans["scan"])[:, : len(study.get_atlas())]
        is_measure = find_measures(stacked)
        self._regions, channels = np.nonzero(is_measure)
        self._values = transform_means(stacked)[:, is_measure]
        self._design, self._terms = study.encode_covariates(scans["scan"]), study.covariates.terms
        self._cost = compute_adjustment_cost(self._labels, self._design)
        self._adjusted = self._adjust_values(np.ones(len(scans), bool))
        self._variants = {"all measures": np.ones(len(channels), bool)}
        if stacked.shape[-1] > 1:
            is_grey = is_measure[:, GREY_MATTER]
            volume_channels = np.select([is_grey, is_measure[:, FLUID]], [GREY_MATTER, FLUID], TISSUE)
            self._variants["volumes"] = channels == volume_channels[self._regions]

    def select_by_t_tests(self) -> Iterator[tuple[str, np.ndarray]]:
        """Under Benjamini and Hochberg's control. One variant removes the shared factors, as gashap does."""
        plain = AdjustedMeasures.from_values(self._adjusted, self._labels, self._cost)
        adjusted, _ = plain.remove_factors(self._variants["all measures"], self._regions)
        tests = {name: (plain, is_used) for name, is_used in self._variants.items()}
        tests["factors removed"] = adjusted, self._variants["all measures"]
        for name, (measures, is_used) in tests.items():
            p = 2 * stats.t.sf(abs(measures.compute_t()), measures.degrees_of_freedom)[is_used]
            yield f"t-test, {name}", self._regions[is_used][stats.false_discovery_control(p) < SIGNIFICANCE]

    def select_by_lasso(self) -> Iterator[tuple[str, np.ndarray]]:
        """Measures that the lasso uses only to cancel others' noise differ little, and are not counted."""
        t = AdjustedMeasures.from_values(self._adjusted, self._labels, self._cost).compute_t()
        for name, is_used in self._variants.items():
            (coefficients,) = _build_lasso().fit(self._adjusted[:, is_used], self._labels)[-1].coef_
            yield f"Lasso, {name}", self._regions[is_used][np.sign(coefficients) * t[is_used] > LASSO_MIN_T]

    def select_by_vbm(self) -> Iterator[tuple[str, np.ndarray]]:
        """Regions that hold a significant cluster's peak or are half covered, at a family-wise threshold."""
        regions, brain = (
            self._study.get_atlas().compute_index_image()[COARSE_GRID],
            load_brain_mask()[COARSE_GRID],
        )
        variants = {"first map": self._voxels[:, :1]}
        if self._voxels.shape[1] > 1:
            variants = {"grey matter": self._voxels[:, :1], "all maps": self._voxels}
        for name, maps in variants.items():
            test = permuted_ols(
                self._labels,
                maps.reshape(len(maps), -1),
                standardize_design(self._design) if self._terms else None,
                n_perm=VBM_PERMUTATION_COUNT,
                random_state=0,
                output_type="dict",
            )
            significant_t = abs(test["t"]) * (test["logp_max_t"] > -np.log10(SIGNIFICANCE))
            t = np.zeros(brain.shape)
            t[brain] = significant_t.reshape(maps.shape[1], -1).max(axis=0)
            clusters, count = ndimage.label((t > 0) & (regions > 0), np.ones((3, 3, 3)))
            peaks = [regions[ndimage.maximum_position(t, clusters, index + 1)] for index in range(count)]
            covered = np.bincount(regions.ravel(), t.ravel() > 0) > VBM_MIN_REGION_FRACTION * np.bincount(
                regions.ravel()
            )
            yield f"VBM, {name}", np.setdiff1d([*peaks, *np.flatnonzero(covered)], 0).astype(int) - 1

    def score_lassos(self) -> dict[str, float]:
        """The AUC within the networks' folds, with the penalty chosen inside each training set."""
        scans, aucs = self._study.explained_scans, {}
        for name, is_used in self._variants.items():
            logits = np.zeros(len(scans))
            for fold in np.unique(scans["fold"]):
                rows = (scans["fold"] == fold).to_numpy()
                values = self._adjust_values(~rows)[:, is_used]
                logits[rows] = (
                    _build_lasso().fit(values[~rows], self._labels[~rows]).decision_function(values[rows])
                )
            logits = remove_covariate_trend(logits, self._labels, self._design, np.ones(len(scans), bool))
            aucs[f"Lasso, {name}"] = self._study.task.run_null_test(scans.assign(logit=logits))[0]
        return aucs

    def _adjust_values(self, rows: np.ndarray) -> np.ndarray:
        """Every scan's measures, under the covariate adjustment that is fitted to `rows`."""
        adjustment = fit_covariate_adjustment(
            self._values[rows], self._labels[rows], self._design[rows], self._terms
        )
        return np.array(list(map(adjustment, self._values, self._design)))


def _smooth_channels(image: np.ndarray) -> list[np.ndarray]:
    volumes = (
        [image[..., channel] for channel in (GREY_MATTER, TISSUE, INTENSITY)] if image.ndim == 4 else [image]
    )
    return list(map(_smooth_volume, volumes))


def _smooth_volume(volume: np.ndarray) -> np.ndarray:
    for axis in range(3):
        volume = ndimage.gaussian_filter1d(volume, VBM_FWHM_MM / FWHM_PER_SIGMA / VOXEL_MM, axis, truncate=3)
        volume = volume.take(np.arange(0, volume.shape[axis], 2), axis)
    return volume[load_brain_mask()[COARSE_GRID]]


def _build_lasso() -> Pipeline:
    lasso = LogisticRegressionCV(
        Cs=LASSO_STRENGTHS,
        l1_ratios=(1,),
        solver="liblinear",
        scoring="neg_log_loss",
        cv=4,
        random_state=0,
        use_legacy_attributes=False,
    )
    return make_pipeline(StandardScaler(), lasso)
