import numpy as np
import pytest
from scipy.special import expit
from sklearn import metrics

from gashap.stats.metrics import compute_classification_scores


@pytest.mark.parametrize("seed", range(2))
def test_classification_scores_match_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    labels = (rng.random(50) < 0.3).astype(int)
    logits = (labels + rng.normal(-0.5, 1, 50)).round(1)
    predictions = (logits > 0).astype(int)
    expected = {
        "accuracy": metrics.accuracy_score(labels, predictions),
        "balanced_accuracy": metrics.balanced_accuracy_score(labels, predictions),
        "sensitivity": metrics.recall_score(labels, predictions),
        "specificity": metrics.recall_score(labels, predictions, pos_label=0),
        "f_score": metrics.f1_score(labels, predictions),
        "kappa": metrics.cohen_kappa_score(labels, predictions),
        "auc": metrics.roc_auc_score(labels, logits),
        "log_loss": metrics.log_loss(labels, expit(logits)),
    }
    scores = compute_classification_scores(labels, logits)
    for name, value in expected.items():
        assert scores[name] == pytest.approx(value)
        assert scores["intervals"][name][0] < value < scores["intervals"][name][1]


def test_intervals_have_nonzero_width_for_small_sample_without_errors():
    intervals = compute_classification_scores([0] * 5 + [1] * 5, [-1] * 5 + [1] * 5)["intervals"]
    assert intervals["accuracy"] == pytest.approx([0.7225, 1], abs=1e-4)
    assert intervals["auc"][0] < 0.8
