"""Scoring and tabulating each method's recovery of the simulated regions."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import ndimage

from gashap.datasets.atlas_labels import load_simulation_atlas
from gashap.io.tables import write_table

NEIGHBORHOOD_RADIUS_VOXELS = 3


def score_recovery(expected: Iterable[int], selected: Iterable[int]) -> dict[str, float]:
    """Score the `selected` region IDs against the `expected` ones.

    Returns
    -------
    `precision`, `recall`, `f1`, and `distant`: the number of selected regions that are more than
    `NEIGHBORHOOD_RADIUS_VOXELS` from every expected region.
    """
    expected_ids, selected_ids, labels = set(expected), set(selected), load_simulation_atlas().labels
    neighborhood_labels = labels[
        ndimage.binary_dilation(np.isin(labels, list(expected_ids)), iterations=NEIGHBORHOOD_RADIUS_VOXELS)
    ]
    true_positive_count = len(expected_ids & selected_ids)
    return {
        "precision": true_positive_count / max(len(selected_ids), 1),
        "recall": true_positive_count / len(expected_ids),
        "f1": 2 * true_positive_count / (len(expected_ids) + len(selected_ids)),
        "distant": len(selected_ids - set(neighborhood_labels.tolist())),
    }


def tabulate_records(records: Mapping[str, Mapping[str, Any]], output_directory: Path) -> str:
    """Write recovery.tsv from each cohort's record, and return the text that `gashap validate` prints."""
    rows, output_lines, aucs = [], [], {}
    for name, record in records.items():
        summary = {key: value for key, value in record.items() if key not in ("made_by", "selected", "auc")}
        selected = record.get("selected", {})
        if record.get("expected"):
            aucs[name] = record["auc"]
            rows += [
                {
                    "cohort": name,
                    "method": method,
                    "regions": len(ids),
                    **score_recovery(record["expected"], ids),
                }
                for method, ids in selected.items()
            ]
        summary |= {
            method: ids
            for method, ids in selected.items()
            if method == "Default" or (ids and name not in aucs)
        }
        output_lines.append(f"{name}: {summary}")
    if rows:
        table, auc_table = pd.DataFrame(rows), pd.DataFrame(aucs)
        write_table(output_directory / "recovery.tsv", table)
        tables = {
            "F1 by cohort": table.pivot_table("f1", "method", "cohort", sort=False),
            "Means": table.groupby("method", sort=False).mean(numeric_only=True),
            "Cross-validated AUC": auc_table.assign(mean=auc_table.mean(axis=1)),
        }
        output_lines += [f"\n{title}\n{values.round(3).to_string()}" for title, values in tables.items()]
    return "\n".join(output_lines)
