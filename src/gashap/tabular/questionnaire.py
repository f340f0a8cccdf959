"""A synthetic screening questionnaire with known informative columns."""

import numpy as np
import pandas as pd
from scipy.special import expit

# The change in the log odds of a case per unit of each informative column.
TRUE_COEFFICIENTS = {"q02": 1.2, "q05": 1.0, "q07": -1.0, "q11": 0.8, "family_history": 2.5}
ITEM_COUNT = 12


def generate_questionnaire(subject_count: int = 400, seed: int = 0) -> pd.DataFrame:
    """Generate a text table: 12 items from 0 to 4, four covariates, missing values and the label `group`."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"id": [f"P{number:05}" for number in range(1, subject_count + 1)]})
    for item in range(1, ITEM_COUNT + 1):
        table[f"q{item:02}"] = rng.integers(0, 5, subject_count)
    table["age"] = rng.integers(18, 70, subject_count)
    table["sex"] = rng.choice(["f", "m"], subject_count)
    table["clinic"] = rng.choice(["north", "south", "east", "west"], subject_count)
    table["family_history"] = rng.random(subject_count) < 0.35
    logits = table[list(TRUE_COEFFICIENTS)].to_numpy(float) @ list(TRUE_COEFFICIENTS.values())
    table["group"] = np.where(rng.random(subject_count) < expit(logits - logits.mean()), "case", "control")
    table["family_history"] = np.where(table["family_history"], "yes", "no")
    table = table.astype(str)
    for name in ("q03", "q05", "age", "clinic"):
        table.loc[rng.random(subject_count) < 0.02, name] = ""
    return table
