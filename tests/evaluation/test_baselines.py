import numpy as np
import pandas as pd
import pytest
from evaluation.stub_task import StubScoreTask
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from gashap.evaluation.baselines import assess_confounds, score_baselines
from gashap.spatial.grid import GRID_SHAPE
from gashap.tasks.binary import BinaryTask

BRAIN_CUBE = np.s_[30:34, 50:54, 40:44]
CUBE_VOXEL_COUNT = 4**3


def build_scans(labels, **columns):
    """Consecutive scans cycle through the test set and three folds. Covariates are missing by default."""
    indices = np.arange(len(labels))
    scans = pd.DataFrame({"scan": indices, "subject": indices, "label": labels, "fold": indices % 4 - 1})
    return scans.assign(
        group=np.where(labels, "AD", "CN"),
        partition=np.where(scans["fold"] < 0, "test", "train"),
        **{"age": np.nan, "sex": "", "site": ""} | columns,
    )


def generate_maps(voxels, labels):
    """Maps with `voxels` (scan, voxel) in the brain, and the label in a voxel that must not be read."""
    for values, label in zip(voxels, labels, strict=True):
        image = np.zeros(GRID_SHAPE, np.float32)
        image[BRAIN_CUBE], image[0, 0, 0] = values.reshape(4, 4, 4), 100 * label
        yield image


def assert_scores_match_scikit_learn(scores, features, scans):
    labels, is_test = scans["label"].to_numpy(), (scans["partition"] == "test").to_numpy()
    model, folds = (
        LogisticRegression(class_weight="balanced", tol=1e-8),
        PredefinedSplit(scans["fold"][~is_test]),
    )
    out_of_fold = cross_val_predict(
        model, features[~is_test], labels[~is_test], cv=folds, method="decision_function"
    )
    test_logits = model.fit(features[~is_test], labels[~is_test]).decision_function(features[is_test])
    np.testing.assert_allclose(scores["cross_validation"]["logits"], out_of_fold, atol=0.02)
    np.testing.assert_allclose(scores["test"]["logits"], test_logits, atol=0.02)


def test_voxel_baseline_matches_logistic_regression_on_raw_voxels():
    labels = np.repeat([0, 1], [20, 12])
    voxels = np.random.default_rng(0).normal(0.3 * labels[:, None], 1, (len(labels), CUBE_VOXEL_COUNT))
    scans = build_scans(labels)
    baselines = score_baselines(StubScoreTask(), scans, generate_maps(voxels, labels), 0)
    assert list(baselines) == ["voxels"]
    assert_scores_match_scikit_learn(baselines["voxels"], voxels, scans)


def test_age_baseline_detects_age_confound():
    rng, labels = np.random.default_rng(0), np.repeat([0, 1], 16)
    ages, is_female = rng.normal(60 + 15 * labels, 4), np.arange(len(labels)) // 4 % 2 == 0
    scans = build_scans(labels, age=ages, sex=np.where(is_female, "F", "M"), site="a")
    # Each case has the same map as a control of its fold.
    maps = generate_maps(np.tile(rng.normal(size=(16, CUBE_VOXEL_COUNT)), (2, 1)), labels)
    baselines = score_baselines(StubScoreTask(), scans, maps, 0)
    aucs = {name: scores["cross_validation"]["auc"] for name, scores in baselines.items()}
    assert list(aucs) == ["voxels", "age", "sex", "age + sex"]
    assert min(aucs["age"], aucs["age + sex"]) > 0.95
    assert (aucs["voxels"], aucs["sex"]) == pytest.approx((0.5, 0.5), abs=0.05)
    features = np.column_stack([(ages - ages.mean()) / ages.std(ddof=1), is_female, ~is_female])
    assert_scores_match_scikit_learn(baselines["age"], features[:, :1], scans)
    assert_scores_match_scikit_learn(baselines["age + sex"], features, scans)
    assert assess_confounds(BinaryTask(), scans, scans.assign(logit=ages).query("fold >= 0")) == {
        "confounds": ["age"],
        "site_effect": False,
    }


def assess_two_sites(site_coefficient, label_coefficient, labels):
    """Assess logits that are linear in site and label, plus noise. The two halves of `labels` are sites."""
    site_indices = np.repeat([0, 1], len(labels) // 2)
    scans = build_scans(labels, site=np.array(["a", "b"])[site_indices])
    logits = np.random.default_rng(0).normal(site_coefficient * site_indices + label_coefficient * labels)
    scored = scans.assign(logit=logits).query("fold >= 0")
    return assess_confounds(
        BinaryTask(), scans, scored[["scan", "subject", "label", "fold", "logit"]]
    ), scored


@pytest.mark.parametrize(
    ("site_coefficient", "label_coefficient", "expected"),
    [(5, 0, True), (5, 3, False), (0, 0, False)],
    ids=["site_only", "signal_within_sites", "uninformative"],
)
def test_assess_confounds_flags_site_effect_only_if_signal_vanishes_within_sites(
    site_coefficient, label_coefficient, expected
):
    labels = np.repeat([0, 1, 0, 1], [48, 12, 12, 48])
    record, scored = assess_two_sites(site_coefficient, label_coefficient, labels)
    assert (record["confounds"], record["site_effect"]) == (["site"], expected)
    # Both sites have the same number of pairs, so the stratified AUC is the mean of theirs.
    site_aucs = [roc_auc_score(site["label"], site["logit"]) for _, site in scored.groupby("site")]
    assert record["within_sites"]["auc"] == pytest.approx(np.mean(site_aucs))
    assert (record["within_sites"]["p"] < 0.01) == (label_coefficient > 0)


def test_assess_confounds_reports_no_confound_for_balanced_sites():
    record, _ = assess_two_sites(5, 0, np.repeat([0, 1, 0, 1], 32))
    assert (record["confounds"], record["site_effect"]) == ([], False)
