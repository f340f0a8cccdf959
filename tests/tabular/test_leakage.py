import numpy as np
import pandas as pd
import pytest


@pytest.mark.parametrize("saturated_fraction", [0.5, 0.7, 0.85])
@pytest.mark.parametrize("seed", range(3))
def test_clean_table_keeps_continuous_columns_saturated_in_one_class(clean_frame, seed, saturated_fraction):
    rng = np.random.default_rng(seed)
    labels = rng.random(350) < 0.6
    values = rng.uniform(-1, 1, (350, 6))
    is_saturated = labels[:, None] & (rng.random(values.shape) < saturated_fraction)
    values[is_saturated] = np.sign(values[is_saturated])
    dataset = clean_frame(pd.DataFrame(values).add_prefix("x").assign(y=labels))
    assert dataset.excluded == {}
    np.testing.assert_allclose(dataset.values, values)


@pytest.mark.parametrize(
    "make_leak",
    [
        lambda labels, rng: 2 * rng.integers(0, 8, len(labels)) + labels,
        lambda labels, rng: np.where(labels, rng.integers(0, 70, len(labels)).astype(str) + " mg", "none"),
        lambda labels, rng: (2 * rng.zipf(2, len(labels)) + labels).astype(str) + "F",
        lambda labels, rng: np.where(labels, rng.choice([-1, 1], len(labels)), rng.normal(size=len(labels))),
    ],
    ids=["interleaved_codes", "rare_levels_in_one_class", "rare_levels_in_both", "always_saturated"],
)
@pytest.mark.parametrize("seed", range(3))
def test_clean_table_excludes_column_with_generalizing_lookup(clean_frame, make_leak, seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(0, 2, 300)
    table = pd.DataFrame({"noise": rng.normal(size=300), "x": make_leak(labels, rng), "y": labels})
    assert clean_frame(table).leaks == ["x"]
