"""Time BFO feature selection against niapy's BFO with scikit-learn's KNN.

    python benchmarks/selection.py [TABLE] [--label COLUMN] [--evaluations N] [--seeds N]

All searches get the same rows, folds, cost (the paper's) and number of evaluations. scikit-learn scores
every final subset. Both implementations are warmed up first, so that loading and compiling are not timed.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import sklearn
from measure import Measurement, time_call
from niapy.algorithms.basic import BacterialForagingOptimization
from numpy.typing import NDArray
from sklearn.neighbors import KNeighborsClassifier

from gashap.config.resolution import resolve_settings
from gashap.config.tabular import TabularSettings
from gashap.io.tables import write_table
from gashap.tabular.cleaning import clean_table
from gashap.tabular.comparison import minimize_with_niapy
from gashap.tabular.dataset import Dataset
from gashap.tabular.encoding import encode_columns, fit_encodings
from gashap.tabular.optimization import BatchCost
from gashap.tabular.questionnaire import generate_questionnaire
from gashap.tabular.selector import EMPTY_SUBSET_LOSS
from gashap.tabular.training import fit_selector

SPARSITY_WEIGHT = 0.01
BASELINE = "niapy with scikit-learn"


def build_baseline_cost(dataset: Dataset, folds: NDArray) -> BatchCost:
    """Build the cost with scikit-learn's fastest options: brute force, no validation, no cross_val_score."""
    features, column_indices = encode_columns(fit_encodings(dataset.columns, dataset.values), dataset.values)
    features, labels = features.astype(np.float32), dataset.labels
    classifier = KNeighborsClassifier(5, algorithm="brute")

    def compute_cost(column_mask: NDArray) -> float:
        if not column_mask.any():
            return EMPTY_SUBSET_LOSS
        selected_features, error_count = features[:, column_mask[column_indices]], 0
        with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
            for is_test in (folds == fold for fold in np.unique(folds)):
                classifier.fit(selected_features[~is_test], labels[~is_test])
                error_count += np.sum(classifier.predict(selected_features[is_test]) != labels[is_test])
        return (1 - SPARSITY_WEIGHT) * error_count / len(labels) + SPARSITY_WEIGHT * column_mask.mean()

    return lambda positions: np.array([compute_cost(column_mask) for column_mask in positions > 0.5])


def run_selection(
    table: Path | None, label: str | None, evaluations: int, seed: int, method: str
) -> Measurement:
    """Time one search. The result's `value` is scikit-learn's cost of the best subset.

    Parameters
    ----------
    table, label
        The table, or None for a synthetic questionnaire; and its label column, or None to infer it.
    method
        `BASELINE`, or the name of a preset.
    """
    with tempfile.TemporaryDirectory() as directory:
        questionnaire_path = Path(directory) / "questionnaire.csv"
        write_table(questionnaire_path, generate_questionnaire(700))
        dataset = clean_table(table or questionnaire_path, label, TabularSettings())
    selection_config = {
        "fitness": "knn",
        "sparsity_weight": SPARSITY_WEIGHT,
        "max_evaluations": evaluations,
        "dispersals": evaluations,  # so that only max_evaluations ends a search
        "max_rows": 5000,
    }
    preset = "default" if method == BASELINE else method
    settings = resolve_settings({"preset": preset, "tabular": {"selection": selection_config}})
    run_gashap = partial(fit_selector, dataset, settings.tabular, seed)
    cost = build_baseline_cost(dataset, run_gashap().cost_.loss.folds)
    cost(np.ones((1, len(dataset.columns))))
    algorithm = BacterialForagingOptimization(seed=seed)
    run_baseline = partial(minimize_with_niapy, algorithm, cost, len(dataset.columns), evaluations)
    measurement = time_call(lambda: run_baseline() if method == BASELINE else run_gashap().search_)
    return measurement._replace(value=cost(measurement.value.best_position[None])[0])


def main() -> None:
    """Print each method's mean time and final cost over the seeds."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("table", nargs="?", help="at most 5,000 rows; by default, a generated questionnaire")
    parser.add_argument("--label")
    parser.add_argument("--evaluations", type=int, default=7000, help="7000 is about one default search")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    means = {
        method: pd.DataFrame(
            run_selection(options.table, options.label, options.evaluations, seed, method)
            for seed in range(options.seeds)
        ).mean()
        for method in (BASELINE, "default", "paper")
    }
    table = pd.DataFrame(means).T[["seconds", "cpu_seconds", "value"]].rename(columns={"value": "final_cost"})
    print(table.assign(ratio=table["seconds"][BASELINE] / table["seconds"]).round(4).to_string())


if __name__ == "__main__":
    main()
