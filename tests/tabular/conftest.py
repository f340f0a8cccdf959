import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

from gashap.config.resolution import resolve_settings
from gashap.tabular.cleaning import clean_table
from gashap.tabular.encoding import encode_columns, fit_encodings
from gashap.tabular.model import Model, predict_table, write_model


@pytest.fixture(autouse=True)
def limit_blas_threads():
    """Use one thread, as the workflow does. More threads slow down small matrix products."""
    with threadpool_limits(1):
        yield


@pytest.fixture(name="fast_config")
def create_fast_config():
    """Create a `tabular` section with small search budgets."""
    return {
        "folds": 3,
        "selection": {"bacteria": 10, "chemotactic_steps": 6, "reproductions": 2},
        "tuning": {"whales": 3, "iterations": 1, "folds": 2},
    }


@pytest.fixture(name="fast_settings")
def create_fast_settings(fast_config):
    return resolve_settings({"seed": 0, "tabular": fast_config})


@pytest.fixture(name="screening_table")
def create_screening_table():
    """Create six items whose sum determines the label, that sum as `points`, and three noise columns."""
    rng = np.random.default_rng(1)
    items = (rng.normal(size=(150, 6)) + 0.6 * rng.normal(size=(150, 1)) > 0).astype(int)
    return pd.DataFrame(items, columns=[f"item{index}" for index in range(6)]).assign(
        age=rng.integers(18, 60, 150),
        sex=rng.choice(["f", "m"], 150),
        town=rng.choice(["Ely", "Rye", "Wick"], 150),
        points=items.sum(axis=1),
        flagged=np.where(items.sum(axis=1) >= 4, "YES", "NO"),
    )


@pytest.fixture(name="clean_frame")
def create_frame_cleaner(tmp_path):
    def clean_frame(frame, label=None, **tabular_config):
        """Write `frame` as CSV, and clean it with the `tabular` settings in `tabular_config`."""
        frame.to_csv(tmp_path / "table.csv", index=False)
        settings = resolve_settings({"tabular": tabular_config})
        return clean_table(tmp_path / "table.csv", label, settings.tabular)

    return clean_frame


@pytest.fixture(name="predict_rows")
def create_row_predictor(tmp_path):
    def predict_rows(dataset, new_rows):
        """Predict `new_rows` with a stored, untrained network that reads every column of `dataset`."""
        encodings = fit_encodings(dataset.columns, dataset.values)
        features = encode_columns(encodings, dataset.values)[0]
        layers = [np.full((features.shape[1] + 1, 2), 0.1), np.ones((3, 1))]
        model = Model(dataset.classes, dataset.columns, encodings, layers, False, features[:10], {})
        write_model(tmp_path / "model.json", model)
        pd.DataFrame(new_rows).to_csv(tmp_path / "new.csv", index=False)
        return predict_table(tmp_path / "model.json", tmp_path / "new.csv")

    return predict_rows
