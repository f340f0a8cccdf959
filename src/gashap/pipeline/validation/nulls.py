"""How often cohorts with permuted labels pass the null test."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gashap.backends.dispatch import get_backend
from gashap.features.covariates import Term, encode_terms, select_covariates
from gashap.models.base import Network
from gashap.pipeline.study import Study
from gashap.spatial.template import load_brain_mask
from gashap.spatial.window import Window
from gashap.training.regional import fit_regional_network
from gashap.utils.progress import log_progress
from gashap.utils.random_state import create_rng

# A CNN takes minutes to train on a whole cohort, so it gets a random cube of a few subjects.
CNN_SCAN_COUNT = 36
CUBE_SIDE = 16


def compute_null_p_values(study: Study, count: int) -> list[float]:
    """The null test's p for `count` permutations of the labels within each fold."""
    all_scans, settings = study.scans.query("partition != 'test'"), study.settings
    kind, window, rng = (
        settings.get_network_kind(),
        study.get_window(),
        create_rng(settings.seed, "null cohorts"),
    )

    def fit_network(
        features: np.ndarray, scans: pd.DataFrame, window: Window, terms: Sequence[Term]
    ) -> Network:
        labels, design = scans["label"].to_numpy(), encode_terms(scans, terms)
        if kind == "regional":
            return fit_regional_network(features, labels, study.parcellation, window, design, terms)
        from gashap.training.cnn import LabeledImages, train_cnn  # TensorFlow is slow to import
        from gashap.utils.tensorflow import keras

        keras.backend.clear_session()
        images, seed = LabeledImages(list(features), labels, design), int(rng.integers(2**31))
        return train_cnn(study.task, images, None, window, settings.training, seed, None, terms)[0]

    p_values = []
    for _ in log_progress(range(count), "null cohorts"):
        scans = all_scans.assign(label=all_scans.groupby("fold")["label"].transform(rng.permutation))
        if kind != "regional":
            scans = scans.groupby(["fold", "label"]).head(CNN_SCAN_COUNT // (2 * scans["fold"].nunique()) + 1)
            start = (rng.choice(np.argwhere(load_brain_mask())) - CUBE_SIDE // 2).clip(0)
            window = Window(tuple(start.tolist()), (CUBE_SIDE,) * 3)
        features = np.array(list(study.read_features(scans["scan"], window)))
        covariates, logits = select_covariates(scans, settings.list_covariates()), np.zeros(len(scans))
        for fold in np.unique(scans["fold"]):
            rows = (scans["fold"] == fold).to_numpy()
            network = fit_network(features[~rows], scans[~rows], window, covariates.input_terms)
            logits[rows] = get_backend(kind).predict_logits(
                network, network.compute_inputs(features[rows], scans[rows])
            )
        p_values.append(
            study.task.run_null_test(
                scans.assign(logit=logits), "fold", encode_terms(scans, covariates.terms)
            )[1]
        )
    return p_values
