import numpy as np
import pytest
from models.external_models import get_record_path, import_model
from scipy.special import logit

from gashap.attribution.deep_shap import compute_shap_heatmap
from gashap.backends.dispatch import get_backend
from gashap.config.models import AttributionSettings
from gashap.errors import GashapError
from gashap.io.arrays import read_arrays, write_arrays
from gashap.models.loading import load_network
from gashap.utils.tensorflow import keras

layers, ops = keras.layers, keras.ops
SHAPE = (6, 5, 4)
IMAGES = np.random.default_rng(0).standard_normal((3, *SHAPE), np.float32)


def apply_layers(*stack):
    def call_layers(tensor):
        for layer in stack:
            tensor = layer(tensor)
        return tensor

    return call_layers


def nest_layers(*stack):
    return keras.Sequential([keras.Sequential(list(stack))])


def prepend_complement(probability):
    return layers.Concatenate()([1 - probability, probability])


# Each maps a flat feature vector to probabilities.
HEADS = {
    "nested_sigmoid": lambda x: nest_layers(layers.Dense(1, "sigmoid"))(x),
    "nested_softmax": lambda x: nest_layers(layers.Dense(2), layers.Softmax())(x),
    "flatten": lambda x: apply_layers(
        layers.Reshape((1, 1, 1, -1)), layers.Conv3D(1, 1, activation="sigmoid"), layers.Flatten()
    )(x),
    "pass_through_layers": lambda x: apply_layers(
        layers.Dense(2, "softmax"),
        layers.Dropout(0.5),
        layers.Reshape((2, 1)),
        layers.Identity(),
        layers.Flatten(),
        layers.Activation("linear"),
    )(x),
    "ops_sigmoid": lambda x: ops.sigmoid(layers.Dense(1)(x)),
    "softmax_slice": lambda x: layers.Dense(2, "softmax")(x)[:, :1],
    "complement": lambda x: prepend_complement(layers.Dense(1, "sigmoid")(x)),
}


def import_head(directory, head, case_output=1):
    keras.utils.set_random_seed(0)
    image = keras.Input((*SHAPE, 1))
    model = keras.Model(image, head(layers.Flatten()(layers.Conv3D(2, 3, activation="relu")(image))))
    return model, import_model(directory, model, case_output=case_output)


def predict_logits(network, images=IMAGES):
    return get_backend(network.kind).predict_logits(network, images)


def predict_outputs(model):
    return np.asarray(model(IMAGES[..., None]), float)


@pytest.mark.parametrize("head", HEADS)
def test_import_converts_probability_to_log_odds(tmp_path, head):
    model, network = import_head(tmp_path, HEADS[head])
    np.testing.assert_allclose(predict_logits(network), logit(predict_outputs(model)[:, -1]), atol=1e-4)


def test_heatmap_sums_to_log_odds_change(tmp_path):
    model, network = import_head(tmp_path, HEADS["nested_sigmoid"], case_output=0)
    heatmap = compute_shap_heatmap(network, IMAGES[0], [IMAGES[1]], AttributionSettings())
    expected = -logit(predict_outputs(model)[:, 0])
    assert heatmap.sum() == pytest.approx(expected[0] - expected[1], abs=1e-4)


def test_logit_is_exact_where_probability_saturates(tmp_path):
    bias = keras.initializers.Constant(60)
    model, network = import_head(tmp_path, nest_layers(layers.Dense(1, "sigmoid", bias_initializer=bias)))
    assert (predict_outputs(model) == 1).all()
    np.testing.assert_allclose(predict_logits(network, [0 * IMAGES[0]]), [60])


@pytest.mark.parametrize(
    "head",
    [
        lambda x: layers.Dense(2)(layers.Dense(2, "sigmoid")(x)),
        lambda x: layers.Dense(2, "log_softmax")(x),
    ],
    ids=["hidden_sigmoid", "log_softmax"],
)
def test_import_preserves_logits(tmp_path, head):
    model, network = import_head(tmp_path, head)
    np.testing.assert_allclose(predict_logits(network), predict_outputs(model) @ [-1, 1], atol=1e-5)


@pytest.mark.parametrize(
    ("head", "message"),
    [
        (lambda x: layers.Average()([layers.Dense(1, "sigmoid")(x) for _ in range(2)]), "averaged"),
        (lambda x: 100 * layers.Dense(1, "sigmoid")(x), "rescaled"),
        (lambda x: layers.Dense(1, "hard_sigmoid")(x), "bounded by 1"),
        (lambda x: 1 / (1 + ops.exp(-layers.Dense(1)(x))), "bounded by 1"),
    ],
    ids=["ensemble", "percent", "hard_sigmoid", "explicit_formula"],
)
def test_import_rejects_output_without_logit(tmp_path, head, message):
    with pytest.raises(GashapError, match=message):
        import_head(tmp_path, head)
    assert not (tmp_path / "results").exists()


@pytest.mark.parametrize(
    ("head", "transform"),
    [(HEADS["nested_sigmoid"], np.positive), (lambda x: layers.Dense(1, "sigmoid")(x), logit)],
    ids=["nested", "top_level"],
)
def test_record_without_output_scale_keeps_calibrated_scale(tmp_path, head, transform):
    model, _ = import_head(tmp_path, head)
    path = get_record_path(tmp_path)
    write_arrays(path, **read_arrays(path, "model", "window", "axes", "case_output", "scaling"))
    expected = transform(predict_outputs(model)[:, 0])
    np.testing.assert_allclose(predict_logits(load_network(path)), expected, atol=1e-5)
