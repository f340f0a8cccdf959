"""A Deep Belief Network with hyperparameters tuned by the Whale Optimisation Algorithm."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.stats import qmc
from sklearn.utils.validation import check_is_fitted, validate_data

from gashap.stats.metrics import compute_log_losses
from gashap.tabular.dbn import DeepBeliefClassifier
from gashap.tabular.estimator import BinaryClassifier
from gashap.tabular.folds import assign_folds, encode_subjects, sample_rows
from gashap.tabular.woa import minimize_woa

# Each is searched on a log scale. Integer bounds give integer values.
HYPERPARAMETER_BOUNDS: dict[str, tuple[float, float]] = {
    "pretraining_rate": (0.003, 0.1),
    "pretraining_epochs": (3, 20),
    "learning_rate": (0.005, 0.1),
    "epochs": (30, 200),
    "weight_decay": (0.01, 10.0),
}
LAYER_SIZE_BOUNDS = (8, 64)


class WhaleTunedClassifier(BinaryClassifier):
    """Tune a `DeepBeliefClassifier` for cross-validated log-loss, then fit it to all rows.

    Parameters
    ----------
    layers
        The number of restricted Boltzmann machines. Their sizes are tuned, as are `HYPERPARAMETER_BOUNDS`.
    whales, iterations
        The population size and iteration count. WOA evaluates whales * (iterations + 1) networks.
    best_reach, worst_reach
        The `step_scales` of `gashap.tabular.woa.minimize_woa`.
    folds
        The number of cross-validation folds that score each network.
    rectified, total_score
        See `DeepBeliefClassifier`.
    max_rows
        The sample size for tuning on larger tables.
    random_state
        The seed.

    Attributes
    ----------
    best_params_, best_estimator_
        The selected hyperparameters, and the network fitted with them.
    best_loss_
        Their cross-validated log-loss.
    """

    def __init__(
        self,
        layers: int = 2,
        whales: int = 6,
        iterations: int = 4,
        best_reach: float = 1.0,
        worst_reach: float = 1.0,
        folds: int = 3,
        rectified: bool = True,
        total_score: bool = True,
        max_rows: int = 2000,
        random_state: int | None = None,
    ) -> None:
        self.layers = layers
        self.whales = whales
        self.iterations = iterations
        self.best_reach = best_reach
        self.worst_reach = worst_reach
        self.folds = folds
        self.rectified = rectified
        self.total_score = total_score
        self.max_rows = max_rows
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Tune and fit the network. `groups` is each row's subject, if subjects repeat."""
        features, labels, seed = self._validate_training_data(X, y)
        sample_indices = sample_rows(labels, self.max_rows, seed)
        sample_features, sample_labels = features[sample_indices], labels[sample_indices]
        sample_subjects = encode_subjects(groups, len(labels))[sample_indices]
        folds = assign_folds(sample_labels, sample_subjects, self.folds, seed)

        def build_network(position: NDArray) -> DeepBeliefClassifier:
            return DeepBeliefClassifier(
                **_decode_hyperparameters(position),
                rectified=self.rectified,
                total_score=self.total_score,
                random_state=seed,
            )

        min_loss = np.inf

        def compute_losses(positions: NDArray) -> NDArray:
            nonlocal min_loss
            losses = []
            for position in positions:
                network = build_network(position)
                losses.append(
                    _cross_validate_network(network, sample_features, sample_labels, folds, min_loss)
                )
                min_loss = min(min_loss, losses[-1])
            return np.array(losses)

        rng = np.random.default_rng(seed)
        # A small population covers each range only if its initial positions are stratified.
        sampler = qmc.LatinHypercube(len(HYPERPARAMETER_BOUNDS) + self.layers, seed=rng)
        step_scales = (self.best_reach, self.worst_reach)
        search = minimize_woa(compute_losses, sampler.random(self.whales), self.iterations, rng, step_scales)
        self.best_loss_ = search.best_cost
        self.best_params_ = _decode_hyperparameters(search.best_position)
        self.best_estimator_ = build_network(search.best_position).fit(features, labels)
        return self

    def decision_function(self, X: ArrayLike) -> NDArray:
        """Return the log odds of `classes_[1]` for each row of `X`."""
        check_is_fitted(self)
        return self.best_estimator_.decision_function(validate_data(self, X, reset=False))


def _decode_hyperparameters(position: NDArray) -> dict[str, Any]:
    """Map a position in the unit cube to `HYPERPARAMETER_BOUNDS`, followed by one size per layer."""
    hyperparameters = {
        name: _interpolate_log_scale(bounds, coordinate)
        for (name, bounds), coordinate in zip(HYPERPARAMETER_BOUNDS.items(), position, strict=False)
    }
    layer_coordinates = position[len(HYPERPARAMETER_BOUNDS) :]
    layer_sizes = tuple(_interpolate_log_scale(LAYER_SIZE_BOUNDS, fraction) for fraction in layer_coordinates)
    return {"layer_sizes": layer_sizes, **hyperparameters}


def _interpolate_log_scale(bounds: tuple[float, float], fraction: float) -> float:
    low, high = bounds
    value = float(low * (high / low) ** fraction)
    return round(value) if isinstance(low, int) else value


def _cross_validate_network(
    network: DeepBeliefClassifier, features: NDArray, labels: NDArray, folds: NDArray, max_loss: float
) -> float:
    """Return the mean log-loss. Stop after the first folds if it is already certain to exceed `max_loss`."""
    total_loss, scored_count = 0.0, 0
    for fold in np.unique(folds):
        is_train = folds != fold
        logits = np.zeros(np.count_nonzero(~is_train))
        if len(np.unique(labels[is_train])) == 2:
            logits = network.fit(features[is_train], labels[is_train]).decision_function(features[~is_train])
        total_loss += compute_log_losses(labels[~is_train], logits).sum()
        scored_count += len(logits)
        if total_loss / len(labels) > max_loss:
            break
    return float(total_loss / scored_count)
