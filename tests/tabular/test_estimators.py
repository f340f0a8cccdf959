import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from gashap.stats.metrics import compute_log_losses
from gashap.tabular import network
from gashap.tabular.bfo import Foraging, minimize_bfo
from gashap.tabular.dbn import DeepBeliefClassifier
from gashap.tabular.folds import assign_folds
from gashap.tabular.gaussian_process import NOISE_VARIANCE, GaussianProcessLoss
from gashap.tabular.knn import KnnLoss
from gashap.tabular.logistic import fit_logistic_regression
from gashap.tabular.selector import BacterialForagingSelector, SubsetCost
from gashap.tabular.tuning import WhaleTunedClassifier

DETERMINISTIC_EXAMPLES = settings(max_examples=15, deadline=None, derandomize=True, database=None)


@parametrize_with_checks(
    [
        BacterialForagingSelector(foraging=Foraging(bacteria=4, chemotactic_steps=2, reproductions=1)),
        DeepBeliefClassifier(epochs=40),
        WhaleTunedClassifier(whales=2, iterations=0, folds=2),
    ]
)
def test_estimator_passes_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("neighbor_count", [1, 5])
@DETERMINISTIC_EXAMPLES
@given(st.integers(0, 2**31), st.integers(20, 250), st.integers(1, 8))
def test_knn_loss_matches_scikit_learn(neighbor_count, seed, row_count, feature_count):
    rng = np.random.default_rng(seed)
    features, labels = rng.normal(size=(row_count, feature_count + 2)), rng.integers(2, size=row_count)
    feature_mask = rng.permutation(feature_count + 2) < feature_count
    knn_loss = KnnLoss(features, labels, None, neighbor_count, seed)
    expected_predictions = cross_val_predict(
        KNeighborsClassifier(neighbor_count),
        features[:, feature_mask],
        labels,
        cv=PredefinedSplit(knn_loss.folds),
    )
    # With one feature, two distances are occasionally equal in float32.
    assert knn_loss(feature_mask) * row_count == pytest.approx(
        np.sum(expected_predictions != labels), abs=1e-9 + 0.5 * (feature_count == 1)
    )


def test_knn_early_termination_preserves_search_result():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(300, 12))
    labels = (features[:, :4].sum(axis=1) > 0).astype(int)
    bounded_cost, exact_cost = (
        SubsetCost(KnnLoss(features, labels, None, 5, 0), np.arange(12), 0.05) for _ in range(2)
    )
    initial_positions = rng.random((10, 12))
    bounded_search, exact_search = (
        minimize_bfo(cost, initial_positions, Foraging(chemotactic_steps=8), np.random.default_rng(0))
        for cost in (bounded_cost, lambda positions: exact_cost(positions))
    )
    assert (bounded_search.curve, bounded_search.evaluations) == (
        exact_search.curve,
        exact_search.evaluations,
    )
    assert bounded_cost.loss(np.ones(12, bool), limit=0.01) < exact_cost.loss(np.ones(12, bool))


def test_knn_loss_counts_tied_vote_as_half_error():
    knn_loss = KnnLoss(np.ones((40, 1)), np.arange(40) % 2, None, 5, 0)
    assert knn_loss(np.array([True])) == 0.5


@DETERMINISTIC_EXAMPLES
@given(st.integers(0, 2**31), st.sampled_from([0.0, 1.0]))
def test_logistic_regression_matches_scikit_learn(seed, noise):
    rng = np.random.default_rng(seed)
    inputs, row_weights = rng.normal(size=(80, 4)) * [1, 1, 3, 20], rng.uniform(0.2, 1, 80)
    labels = (inputs[:, 2] + noise * rng.logistic(size=80) > 0).astype(int)
    reference_model = LogisticRegression(fit_intercept=False, solver="newton-cholesky", tol=1e-10)
    expected = reference_model.fit(inputs, labels, row_weights).coef_[0]
    assert fit_logistic_regression(inputs, labels, row_weights).weights == pytest.approx(expected, abs=0.03)


def test_gaussian_process_loss_matches_scikit_learn():
    features = np.random.default_rng(0).normal(size=(60, 3))
    labels = (features[:, 0] * features[:, 1] > 0).astype(int)
    length_scale = np.sqrt(features[:, :2].var(axis=0).sum() / 2)
    reference_model = GaussianProcessRegressor(
        1.0 * (RBF(length_scale, "fixed") + WhiteKernel(NOISE_VARIANCE, "fixed")), normalize_y=True
    )
    expected_loss = -reference_model.fit(features[:, :2], labels).log_marginal_likelihood_value_ / 60
    actual_loss = GaussianProcessLoss(features, labels, np.arange(60))(np.array([True, True, False]))
    assert actual_loss + np.log(2 * np.pi * np.e) / 2 == pytest.approx(expected_loss, abs=1e-4)


def test_laplace_approximation_matches_numerical_integration():
    rng = np.random.default_rng(0)
    x = rng.normal(size=100)
    labels = (rng.random(100) < expit(x)).astype(int)
    grid, step = np.linspace(-5, 5, 2001, retstep=True)
    density = np.exp(-compute_log_losses(labels, np.outer(grid, x)).sum(axis=1) - grid**2 / 2) / np.sqrt(
        2 * np.pi
    )
    result = fit_logistic_regression(x[:, None], labels, np.ones(100))
    assert result.negative_log_marginal_likelihood == pytest.approx(-np.log(density.sum() * step), abs=0.03)


@DETERMINISTIC_EXAMPLES
@given(st.integers(0, 2**31), st.integers(2, 6))
def test_assign_folds_groups_subjects_and_stratifies_classes(seed, fold_count):
    rng = np.random.default_rng(seed)
    subjects = rng.permutation(np.repeat(np.arange(30), rng.integers(1, 6, 30)))
    labels = (subjects < fold_count).astype(int)
    folds = assign_folds(labels, subjects, fold_count, seed)
    assert len(set(zip(subjects, folds, strict=True))) == 30
    assert set(folds[labels == 1]) == set(folds[labels == 0]) == set(range(fold_count))


def test_selector_selects_all_features_of_a_column():
    rng = np.random.default_rng(0)
    levels = rng.integers(4, size=400)
    features = np.column_stack([rng.normal(size=(400, 6)), np.eye(4)[levels]])
    labels = rng.random(400) < expit(3 * features[:, 1] + 4 * (levels == 2) - 1)
    selector = BacterialForagingSelector(columns=[0, 1, 2, 3, 4, 5, 6, 6, 6, 6], random_state=0)
    assert selector.fit(features, labels).get_support(indices=True).tolist() == [1, 6, 7, 8, 9]
    assert selector.fitness_ == "logistic"


def test_estimators_select_and_learn_interaction():
    features = np.random.default_rng(0).normal(size=(600, 8))
    labels = features[:, 2] * features[:, 5] > 0
    selector = BacterialForagingSelector(random_state=0).fit(features[:250], labels[:250])
    assert (selector.fitness_, selector.get_support(indices=True).tolist()) == ("kernel", [2, 5])
    selected_features = selector.transform(features)
    classifier = WhaleTunedClassifier(whales=4, iterations=1, random_state=0).fit(
        selected_features[:250], labels[:250]
    )
    assert classifier.score(selected_features[250:], labels[250:]) > 0.93


@pytest.mark.parametrize("rectified", [False, True])
def test_compute_gradients_matches_finite_differences(rectified):
    rng = np.random.default_rng(0)
    inputs, labels = rng.normal(size=(20, 3)), rng.integers(2, size=20)
    layers = [rng.normal(size=shape) for shape in ((4, 5), (6, 2), (3, 1))]
    gradients = [np.zeros_like(layer) for layer in layers]
    network.compute_gradients(inputs, labels[:, None], layers, rectified, gradients)

    def compute_loss():
        return compute_log_losses(labels, network.compute_logits(inputs, layers, rectified)).mean()

    for layer, gradient in zip(layers, gradients, strict=True):
        for index in np.ndindex(layer.shape):
            initial_loss = compute_loss()
            layer[index] += 1e-7
            assert gradient[index] == pytest.approx((compute_loss() - initial_loss) / 1e-7, abs=1e-5)


@pytest.mark.parametrize(("is_gaussian", "rectified"), [(False, False), (True, False), (True, True)])
def test_pretrained_rbm_reconstructs_noisy_patterns(is_gaussian, rectified):
    rng = np.random.default_rng(0)
    patterns = (rng.random((3, 16)) < 0.5)[rng.integers(3, size=300)]
    noisy_patterns = patterns ^ (rng.random(patterns.shape) < 0.1)
    visible = (2.0 * noisy_patterns - 1 if is_gaussian else noisy_patterns).astype(np.float32)
    layer = network.initialize_layer(16, 8, rng)
    visible_biases = network.pretrain_layer(visible, layer, is_gaussian, rectified, 0.1, 60, 32, rng)
    reconstruction = (
        network.apply_activation(network.compute_preactivations(visible, layer), rectified) @ layer[:-1].T
        + visible_biases
        > 0
    )
    assert (reconstruction != patterns).mean() < 0.04


def test_pretraining_and_fine_tuning_update_every_hidden_layer():
    features = np.random.default_rng(0).normal(size=(60, 4))

    def fit_layers(pretraining_epochs, epochs):
        model = DeepBeliefClassifier(pretraining_epochs=pretraining_epochs, epochs=epochs, random_state=0)
        return model.fit(features, features[:, 0] > 0).layers_

    assert not any(layer[-1].any() for layer in fit_layers(0, 0)[1:])
    assert all(layer[-1].any() for layer in fit_layers(5, 0)[:2])
    assert not any(np.allclose(*pair) for pair in zip(fit_layers(5, 0), fit_layers(5, 5), strict=True))
