import numpy as np
import pytest
from models.external_models import import_model
from scipy.special import logit

from gashap.attribution.deep_shap import compute_shap_heatmap
from gashap.backends.dispatch import get_backend
from gashap.cohort.listing import Listing, Scan
from gashap.cohort.trained_on import drop_training_subjects
from gashap.config.models import AttributionSettings
from gashap.errors import GashapError
from gashap.utils.tensorflow import keras

SHAPE = (13, 10, 9)  # odd sides, which pooling drops or pads
BACKEND = get_backend("external")


def build_model(output_layers):
    keras.utils.set_random_seed(0)
    layers = keras.layers
    body = [layers.Conv3D(3, 3), layers.BatchNormalization(), layers.ReLU(), layers.MaxPool3D(2)]
    body += [layers.MaxPool3D(2, padding="same"), layers.Flatten()]
    return keras.Sequential([keras.Input((*SHAPE, 1)), *body, *output_layers])


@pytest.mark.parametrize(
    ("create_output_layers", "axes", "case_output"),
    [
        (lambda: [keras.layers.Dense(1, "sigmoid")], "RAS", 1),
        (lambda: [keras.layers.Dense(1), keras.layers.Activation("sigmoid")], "RAS", 0),
        (lambda: [keras.layers.Dense(2, "softmax")], "LAS", 0),
        (lambda: [keras.layers.Dense(2), keras.layers.Softmax()], "LAS", 1),
    ],
)
def test_masked_logits_equal_log_odds_of_case(tmp_path, create_output_layers, axes, case_output):
    model = build_model(create_output_layers())
    network = import_model(tmp_path, model, axes, case_output)
    images = np.random.default_rng(0).standard_normal((3, *SHAPE), np.float32)
    mask = np.indices(SHAPE)[0] < 7
    last_outputs = model((images * mask)[:, :: -1 if axes == "LAS" else 1, ..., None]).numpy()[:, -1]
    expected = logit(last_outputs if case_output else 1 - last_outputs)
    score_mask = BACKEND.create_mask_scorer([(network, images)], 3, 0)
    np.testing.assert_allclose(score_mask(mask), expected, atol=1e-4)


def test_heatmap_of_las_model_has_ras_orientation(tmp_path):
    network = import_model(tmp_path, build_model([keras.layers.Dense(2, "softmax")]), "LAS")
    image = np.zeros(SHAPE, np.float32)
    image[3:6] = np.random.default_rng(0).standard_normal(image[3:6].shape)
    heatmap = compute_shap_heatmap(network, image, [0 * image], AttributionSettings())
    expected = np.subtract(*BACKEND.predict_logits(network, [image, 0 * image]))
    assert heatmap[3:6].sum() == pytest.approx(expected, abs=1e-4)
    assert abs(heatmap.sum()) > 0.01


def test_import_rejects_three_outputs(tmp_path):
    with pytest.raises(GashapError, match="1 or 2 outputs"):
        import_model(tmp_path, build_model([keras.layers.Dense(3)]))


@pytest.mark.parametrize("text", ["sub-A1\nb2\n", "age,Subject\n70,a1\n71,B_2\n"])
def test_drop_training_subjects_ignores_letter_case_and_separators(tmp_path, text):
    listing = Listing("a sheet", [Scan(subject, "AD", tmp_path, "") for subject in ("A1", "B2", "C3")])
    (tmp_path / "trained_on.csv").write_text(text)
    drop_training_subjects(listing, tmp_path / "trained_on.csv")
    assert [scan.subject for scan in listing.scans] == ["C3"]
    assert len(listing.left_out) == 2
