import json

import pytest

from gashap.tabular.model import predict_table

# The format of version 0.4.0, which kept four levels of sex and read 99 as a value.
STORED_MODEL = {
    "format_version": 1,
    "classes": ["no", "yes"],
    "columns": [
        {"name": "sex", "levels": ["F", "female", "M", "male"], "low": None, "high": None},
        {"name": "item", "levels": [], "low": None, "high": None},
    ],
    "encodings": [
        {"levels": [0, 1, 2, 3], "fill": 0.0, "centre": 0.0, "scale": 1.0},
        {"levels": [], "fill": 3.0, "centre": 12.0, "scale": 29.0},
    ],
    "layers": [
        [[0.5, -0.2], [-0.4, 0.1], [0.9, 0.3], [0.1, -0.7], [0.6, 0.2], [0.1, 0.4]],
        [[1.2], [-0.8], [-0.3]],
    ],
    "rectified": True,
    "background": [[1.4, 0, 0, 0, -0.3], [0, 0, 1.4, 0, 3.0]],
    "training": {},
}


def test_predict_table_reproduces_version_0_4_0_probabilities(tmp_path):
    (tmp_path / "model.json").write_text(json.dumps(STORED_MODEL))
    (tmp_path / "new.csv").write_text("sex,item\nF,1\nfemale,1\nM,99\nmale,-9999\nwoman,\n")
    probabilities = predict_table(tmp_path / "model.json", tmp_path / "new.csv")["probability"]
    assert probabilities.tolist() == pytest.approx(
        [0.589619, 0.337949, 0.91435, 0.425557, float("nan")], abs=1e-6, nan_ok=True
    )
