"""Comparison of BFO with niapy's GA, PSO and GWO and with scikit-learn's PCA, as in Fig. 3 of XAI-ASD."""

from typing import Any

import numpy as np
import pandas as pd
from niapy.algorithms.basic import GeneticAlgorithm, GreyWolfOptimizer, ParticleSwarmAlgorithm
from niapy.problems import Problem
from niapy.task import Task
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.decomposition import PCA

from gashap.config.fields import override_settings
from gashap.config.tabular import TabularSettings
from gashap.tabular.bfo import Foraging
from gashap.tabular.dataset import Dataset
from gashap.tabular.encoding import encode_columns, fit_encodings
from gashap.tabular.optimization import BatchCost, SearchState
from gashap.tabular.selector import BacterialForagingSelector
from gashap.tabular.training import fit_selector

NIAPY_ALGORITHMS = {"GA": GeneticAlgorithm, "PSO": ParticleSwarmAlgorithm, "GWO": GreyWolfOptimizer}


class _NiapyProblemAdapter(Problem):
    """A niapy problem whose evaluations are recorded in a `SearchState`."""

    def __init__(self, search: SearchState, dimension: int) -> None:
        super().__init__(dimension, lower=0.0, upper=1.0)
        self.search = search

    def _evaluate(self, x: NDArray) -> float:
        return float(self.search.evaluate_positions(x[None])[0])


def minimize_with_niapy(algorithm: Any, cost: BatchCost, dimension: int, max_evaluations: int) -> SearchState:
    """Minimize `cost` over the unit cube with `algorithm`, an instance of a niapy algorithm."""
    search = SearchState(cost)
    algorithm.run(Task(problem=_NiapyProblemAdapter(search, dimension), max_evals=max_evaluations))
    if algorithm.bad_run():
        raise algorithm.exception
    return search


def compare_selectors(dataset: Dataset, settings: TabularSettings, seed: int) -> pd.DataFrame:
    """Run each method with the same cost function and evaluation budget.

    Every search is initialized at random, since a ranked initialization would favor BFO. PCA selects no
    columns: its n-th evaluation is the cost of the first n components.

    Returns
    -------
    The best-cost curves, with the columns `method`, `evaluations` and `cost`.
    """
    selector = fit_selector(dataset, override_settings(settings, selection={"start": "random"}), seed)
    cost, max_evaluations = selector.cost_, selector.search_.evaluations
    searches = {"BFO": selector.search_}
    for name, algorithm_class in NIAPY_ALGORITHMS.items():
        algorithm = algorithm_class(population_size=settings.selection.bacteria, seed=seed)
        searches[name] = minimize_with_niapy(algorithm, cost, cost.column_count, max_evaluations)
    searches["PCA"] = _evaluate_principal_components(dataset, selector)
    points = [
        (name, evaluation_count, best_cost)
        for name, search in searches.items()
        for evaluation_count, best_cost in (*search.curve, (max_evaluations, search.best_cost))
    ]
    return pd.DataFrame(points, columns=["method", "evaluations", "cost"])


def _evaluate_principal_components(dataset: Dataset, selector: BacterialForagingSelector) -> SearchState:
    """Evaluate the cost of the fitted `selector` on the first 1, 2, ... principal components."""
    column_count = selector.cost_.column_count
    features = encode_columns(fit_encodings(dataset.columns, dataset.values), dataset.values)[0]
    components = PCA(svd_solver="full").fit_transform(features)[:, :column_count]
    components = np.pad(components, ((0, 0), (0, column_count - components.shape[1])))
    # The same seed gives the same sample and folds. The single evaluation only builds the cost function.
    component_selector = clone(selector).set_params(
        columns=None, fitness=selector.fitness_, foraging=Foraging(max_evaluations=1)
    )
    search = SearchState(component_selector.fit(components, dataset.labels, dataset.subjects).cost_)
    search.evaluate_positions(np.tri(column_count))
    return search
