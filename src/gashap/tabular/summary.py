"""Aggregation of the outer folds into metrics, a table of columns and a table of predictions."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gashap.stats.metrics import compute_classification_scores
from gashap.tabular.dataset import Dataset
from gashap.tabular.model import Model

# The return value of `gashap.tabular.cross_validation.evaluate_fold`.
FoldResult = Mapping[str, Any]


class CrossValidationSummary(NamedTuple):
    """The contents of metrics.json, features.tsv and people.tsv."""

    metrics: dict[str, Any]
    features: pd.DataFrame
    predictions: pd.DataFrame


def summarize_folds(
    dataset: Dataset, fold_results: Sequence[FoldResult], model: Model, seed: int
) -> CrossValidationSummary:
    """Pool the out-of-fold predictions, and compute their scores and each column's importance.

    Parameters
    ----------
    model
        The final model, fitted to all rows.
    seed
        The seed of the bootstrap intervals.
    """
    pooled = _concatenate_folds(dataset, fold_results, "people")
    # A column that a fold did not select has no effect on that fold's rows.
    shap_values = pooled.reindex(columns=[f"shap_{name}" for name in dataset.column_names]).fillna(0.0)
    class_names = np.array(dataset.classes)[dataset.labels]
    predictions = (
        pd.DataFrame({"row": dataset.rows, "id": dataset.ids, "label": class_names})
        .join(pooled[["fold", "predicted", "probability", "log_odds", "base"]])
        .join(shap_values)
    )
    return CrossValidationSummary(
        _compute_metrics(dataset, fold_results, predictions["log_odds"], seed),
        _build_feature_table(dataset, fold_results, model, shap_values),
        predictions,
    )


def _concatenate_folds(dataset: Dataset, fold_results: Sequence[FoldResult], key: str) -> pd.DataFrame:
    """Concatenate the per-row table under `key` of each fold, in the row order of `dataset`."""
    tables = [pd.DataFrame({"fold": result["fold"], **result[key]}) for result in fold_results]
    return pd.concat(tables).set_index("row").loc[dataset.rows].reset_index()


def _build_feature_table(
    dataset: Dataset, fold_results: Sequence[FoldResult], model: Model, shap_values: pd.DataFrame
) -> pd.DataFrame:
    names = dataset.column_names
    return pd.DataFrame(
        {
            "column": names,
            "selection_frequency": [
                np.mean([name in result["selected"] for result in fold_results]) for name in names
            ],
            "mean_abs_shap": shap_values.abs().mean().to_numpy().round(6),
            "in_saved_model": [name in model.column_names for name in names],
            "kind": ["category" if column.levels else "number" for column in dataset.columns],
            "missing": np.isnan(dataset.values).sum(axis=0),
        }
    ).sort_values("mean_abs_shap", ascending=False, kind="stable")


def _compute_metrics(
    dataset: Dataset, fold_results: Sequence[FoldResult], model_logits: pd.Series, seed: int
) -> dict[str, Any]:
    def score_logits(logits: pd.Series) -> dict[str, Any]:
        return compute_classification_scores(dataset.labels, logits, dataset.subjects, seed)

    model_scores = score_logits(model_logits)
    other_logits = _concatenate_folds(dataset, fold_results, "other_logits").drop(columns=["row", "fold"])
    baseline_scores = {name: score_logits(logits) for name, logits in other_logits.items()}
    ablation_scores = baseline_scores.pop("without_rule", None)
    return {
        **model_scores,
        "excluded": list(dataset.excluded),
        "exclusion_reasons": dataset.excluded,
        "leaks": dataset.leaks,
        "rule": dataset.rule and {**dataset.rule, "without": ablation_scores},
        "informative": model_scores["intervals"]["auc"][0] > 0.5,
        "baselines": baseline_scores,
        "majority_accuracy": np.bincount(dataset.labels).max() / len(dataset.labels),
        "label": dataset.label,
        "positive": dataset.classes[1],
        "people": dataset.subject_count,
        "columns": len(dataset.columns),
        "mean_selected": np.mean([len(result["selected"]) for result in fold_results]),
        "folds": [
            {"fold": result["fold"], "selected": result["selected"], **result["training"]}
            for result in fold_results
        ],
        "notes": dataset.notes,
        "warnings": dataset.warnings,
    }
