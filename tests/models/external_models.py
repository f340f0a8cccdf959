"""Importing a user's Keras model through the stage that the workflow runs."""

from functools import cache
from types import SimpleNamespace

import numpy as np
import pandas as pd

from gashap.config.models import NetworkSettings
from gashap.config.settings import Settings
from gashap.models.loading import load_network
from gashap.pipeline.layout import DerivativesLayout
from gashap.pipeline.stages.train import import_external_model
from gashap.training.folds import EXTERNAL

SCANS = pd.DataFrame({"scan": [*"abc"], "subject": [*"abc"], "label": 0, "partition": "train", "fold": 0})


def get_record_path(directory):
    """The network.npz that `import_model` writes."""
    return DerivativesLayout(directory / "results").get_network_path(EXTERNAL)


def import_model(directory, model, axes="RAS", case_output=1):
    """Import `model` into a stub study in `directory`/results, and load it without the user's file."""
    source_path = directory / "user_model.keras"
    model.save(source_path)

    @cache
    def load_imported_network(name):
        source_path.unlink()
        return load_network(get_record_path(directory))

    study = SimpleNamespace(
        layout=DerivativesLayout(directory / "results"),
        settings=Settings(network=NetworkSettings(str(source_path), axes=axes, case_output=case_output)),
        scans=SCANS,
        get_network=load_imported_network,
        compute_inputs=lambda network, scans: np.zeros((len(scans), *network.window.shape), np.float32),
    )
    import_external_model(study)
    return load_imported_network(EXTERNAL)
