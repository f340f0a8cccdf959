import numpy as np
import pandas as pd
import pytest

from gashap.tabular.columns import Column
from gashap.tabular.encoding import fit_encoding

ROW_COUNT = 200
DISTRIBUTIONS = {
    "normal": lambda rng: rng.normal(size=ROW_COUNT),
    "likert": lambda rng: rng.integers(1, 6, ROW_COUNT),
    "binary": lambda rng: rng.integers(0, 2, ROW_COUNT),
    "mmse": lambda rng: rng.integers(10, 31, ROW_COUNT),
    "income": lambda rng: rng.lognormal(10, 1, ROW_COUNT).round(),
    "age": lambda rng: rng.integers(18, 60, ROW_COUNT),
    "percentile": lambda rng: rng.normal(80, 20, ROW_COUNT).clip(1, 99).round(),
    "count": lambda rng: rng.poisson(3, ROW_COUNT) * (rng.random(ROW_COUNT) < 0.3),
    "heavy_count": lambda rng: rng.negative_binomial(0.3, 0.05, ROW_COUNT),
    "dose": lambda rng: rng.normal(500, 5, ROW_COUNT).round() * (rng.random(ROW_COUNT) < 0.5),
    "balance": lambda rng: rng.integers(-9, 10, ROW_COUNT),
    "sign": lambda rng: rng.choice([-1, 1], ROW_COUNT),
}


def make_table(**columns):
    noise = np.random.default_rng(99).normal(size=ROW_COUNT)
    return pd.DataFrame({**columns, "noise": noise, "y": np.arange(ROW_COUNT) % 2})


@pytest.mark.parametrize(
    ("name", "codes", "fraction"),
    [
        ("normal", [-9999], 0.3),
        ("normal", [-9999], 0.7),
        ("normal", [-999, 999.9], 0.01),
        ("normal", [-32768], 0.1),
        ("likert", [99], 0.1),
        ("likert", [9], 0.1),
        ("likert", [-1], 0.1),
        ("likert", [-9, 77, 98, 99], 0.2),
        ("binary", [8, 9], 0.1),
        ("mmse", [99], 0.1),
        ("income", [-9999], 0.1),
        ("income", [99999], 0.1),
        ("age", [999], 0.2),
    ],
)
def test_clean_table_reports_codes_as_missing(clean_frame, name, codes, fraction):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        values = DISTRIBUTIONS[name](rng).astype(float)
        code_rows = rng.permutation(ROW_COUNT)[: round(fraction * ROW_COUNT)]
        values[code_rows] = np.resize(codes, len(code_rows))
        dataset = clean_frame(make_table(**{name: values}))
        assert np.flatnonzero(np.isnan(dataset.values[:, 0])).tolist() == sorted(code_rows)
        assert all(f"{name!r}, {code} is a missing-value code" in " ".join(dataset.notes) for code in codes)


@pytest.mark.parametrize("seed", range(10))
def test_clean_table_keeps_valid_values(clean_frame, seed):
    rng = np.random.default_rng(seed)
    table = make_table(**{name: draw_values(rng) for name, draw_values in DISTRIBUTIONS.items()})
    table.loc[:seed, "age"] = 99
    np.testing.assert_allclose(clean_frame(table).values, table.drop(columns="y"))


def test_clean_table_keeps_code_within_configured_range(clean_frame):
    table = make_table(item=np.resize([1, 2, 3, 99, -9], ROW_COUNT))
    values = clean_frame(table, ranges=[{"column": "item", "max": 100}]).values[:5, 0]
    np.testing.assert_array_equal(values, [1, 2, 3, 99, np.nan])


def test_predict_table_treats_code_as_missing(clean_frame, predict_rows):
    rng = np.random.default_rng(0)
    dataset = clean_frame(
        make_table(item=rng.choice([1, 2, 3, 4, 5, 9], ROW_COUNT), age=DISTRIBUTIONS["age"](rng))
    )
    predictions = predict_rows(dataset, {"item": ["", 9, 99, -9999, 5], "age": 99, "noise": 0})
    assert predictions["probability"].factorize()[0].tolist() == [0, 0, 0, 0, 1]
    assert predictions["notes"].str.contains("missing-value code").tolist() == [0, 1, 1, 1, 0]
    assert not predictions["notes"].str.contains("age is (?:a missing|impossible)").any()


def test_fit_encoding_excludes_outlier_from_scale():
    values = np.random.default_rng(0).normal(size=ROW_COUNT)
    encoding = fit_encoding(Column("x"), np.append(values, 123456))
    assert encoding.encode_values(values).std() == pytest.approx(1)
