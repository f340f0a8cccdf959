"""A task without the bootstrap, which takes most of the time of scoring a small cohort."""

import numpy as np
from sklearn.metrics import roc_auc_score

from gashap.tasks.binary import BinaryTask


class StubScoreTask(BinaryTask):
    """Its scores are the `auc` and the `logits` themselves."""

    def compute_scores(self, labels, logits, subjects, seed=0):
        return {"auc": roc_auc_score(labels, logits), "logits": np.asarray(logits)}
