import numpy as np
import pandas as pd
import pytest

from gashap.config.tabular import TabularSettings
from gashap.errors import GashapError
from gashap.tabular.cleaning import clean_table
from gashap.tabular.columns import Column
from gashap.tabular.encoding import fit_encoding
from gashap.tabular.label_rules import find_label_rule

ITEM_NAMES = [f"item{index}" for index in range(6)]


def replace_cell(frame, column, row, value):
    frame = frame.astype({column: object})
    frame.loc[row, column] = value
    return frame


def test_clean_table_reads_all_formats_identically(screening_table, tmp_path):
    header = "".join(f"@attribute {name} string\n" for name in screening_table)
    (tmp_path / "a.arff").write_text(
        f"@relation a\n{header}@data\n{screening_table.to_csv(index=False, header=False)}"
    )
    screening_table.astype({"age": float}).to_csv(tmp_path / "b.csv", sep=";", decimal=",")
    screening_table.rename_axis("id").to_csv(tmp_path / "c.tsv", sep="\t")
    screening_table.to_excel(tmp_path / "d.xlsx", index=False, startrow=2)
    replace_cell(screening_table, "flagged", 0, screening_table["flagged"][0].lower()).to_csv(
        tmp_path / "e.csv", index=False
    )
    expected = screening_table.drop(columns="points").astype(str)
    for name in ("a.arff", "b.csv", "c.tsv", "d.xlsx", "e.csv"):
        pd.testing.assert_frame_equal(
            clean_table(tmp_path / name, None, TabularSettings()).format_table(), expected
        )


@pytest.mark.parametrize(
    ("corrupt_table", "tabular_config", "message"),
    [
        (lambda table: table.assign(flagged="NO"), {}, "only one class: 'NO'"),
        (
            lambda table: replace_cell(table, "flagged", 7, "maybe"),
            {},
            r"3 classes: 'maybe' \(first in row 9\)",
        ),
        (lambda table: table.assign(flagged=""), {"label": "flagged"}, "it is empty"),
        (lambda table: table.head(12), {}, "too few rows"),
        (lambda table: table, {"subject": "town"}, "too few subjects"),
        (
            lambda table: replace_cell(table, "age", 3, "forty"),
            {},
            "row 5: 'forty' in column 'age' is not a number",
        ),
        (lambda table: table, {"label": "flaged"}, "no column 'flaged'.*Did you mean 'flagged'"),
        (lambda table: table, {"drop": ["iq"]}, "no column 'iq'"),
        (lambda table: table, {"positive": "ASD"}, "no class 'ASD'"),
        (lambda table: table.assign(group="a", diagnosis="b"), {}, "could be the label"),
        (lambda table: table[["points", "flagged"]], {}, "no column left"),
        (
            lambda table: replace_cell(table, "town", 0, ""),
            {"subject": "town"},
            "row 2: .* is a missing subject ID",
        ),
        (lambda table: table, {"subject": "town", "subject_pattern": "y"}, "'Wick' .* does not match"),
        (lambda table: table, {"ranges": [{"column": "town", "max": 1}]}, "holds categories"),
        (lambda table: pd.DataFrame(np.ones((2, 1001))).add_prefix("c"), {}, "The limits are"),
    ],
)
def test_clean_table_rejects_invalid_table_with_cause(
    screening_table, clean_frame, corrupt_table, tabular_config, message
):
    with pytest.raises(GashapError, match=message):
        clean_frame(corrupt_table(screening_table), **tabular_config)


def test_clean_table_reports_out_of_range_values_as_missing(screening_table, clean_frame):
    table = replace_cell(replace_cell(screening_table, "age", 4, 383), "item0", 9, 9).assign(
        age_months=screening_table["age"] * 12
    )
    dataset = clean_frame(table, "flagged", ranges=[{"column": "item0", "min": 0, "max": 1}])
    assert np.argwhere(np.isnan(dataset.values)).tolist() == [[4, 6], [9, 0]]
    assert "'age' were treated as missing: 383 (row 6)" in " ".join(dataset.notes)


def test_clean_table_reports_and_keeps_outlier(screening_table, clean_frame):
    dataset = clean_frame(replace_cell(screening_table.rename(columns={"age": "iq"}), "iq", 0, 4100))
    assert "4100 (row 2)" in " ".join(dataset.notes)
    assert dataset.values[0, 6] == 4100


@pytest.mark.parametrize(
    ("negative_class", "positive_class"),
    [("NO", "YES"), ("0", "1"), ("control", "ASD"), ("healthy", "depressed"), ("other", "case")],
)
def test_clean_table_infers_positive_class_from_name(
    screening_table, clean_frame, negative_class, positive_class
):
    labels = np.where(screening_table.index < 100, positive_class, negative_class)
    assert clean_frame(screening_table.assign(flagged=labels)).classes == [negative_class, positive_class]
    assert clean_frame(screening_table.assign(flagged=labels), positive=negative_class).classes == [
        positive_class,
        negative_class,
    ]


def test_clean_table_excludes_ids_and_keeps_measurements(screening_table, clean_frame):
    rng = np.random.default_rng(0)
    ids = {
        "n": range(7, 157),
        "RecordID": rng.permutation(900)[:150],
        "code": [f"x{index}y" for index in range(150)],
    }
    dataset = clean_frame(screening_table.assign(**ids, lipid=rng.permutation(900)[:150]), "flagged")
    assert set(dataset.excluded) == {*ids, "points"}


@pytest.mark.parametrize(
    "make_leak",
    [
        lambda is_case, noise: noise - 9 * is_case,
        lambda is_case, noise: np.where(is_case, noise / 9, np.sign(noise) * 5 + noise),
        lambda is_case, noise: np.where(is_case, noise, np.nan),
        lambda is_case, noise: np.where(
            is_case, np.where(noise > 0, "F84", "B12"), np.where(noise > 0, "Z00", "C3")
        ),
    ],
    ids=["threshold", "band", "missing", "category"],
)
def test_clean_table_detects_leak_from_values(screening_table, clean_frame, make_leak):
    table = screening_table.assign(
        x=make_leak(screening_table["flagged"] == "YES", np.random.default_rng(0).normal(size=150))
    )
    assert clean_frame(table, "flagged").leaks == ["points", "x"]
    kept_dataset = clean_frame(table, "flagged", keep=["x"])
    assert "x" in kept_dataset.column_names
    assert "leaks the label" in kept_dataset.warnings[0]


def test_find_label_rule_recovers_sum_with_missing_values(screening_table, clean_frame):
    table = replace_cell(screening_table, "item1", slice(0, 9), "")
    table["item5"] = np.where(table["item5"], "yes", "no")
    rule = find_label_rule(clean_frame(table), 0.98)
    assert rule["text"] == "item0 + item1 + item2 + item3 + item4 + [item5 is yes] >= 4"
    assert (rule["columns"], rule["agreement"], rule["rows"]) == (ITEM_NAMES, 1, 140)


@pytest.mark.parametrize(
    ("formula", "columns"),
    [
        ("3 * item0 + 2 * item1 - item2 + item3 + item4 >= 4", ITEM_NAMES[:5]),
        ("(age > 35 and item2 == 1) or town == 'Rye'", ["item2", "age", "town"]),
    ],
)
def test_find_label_rule_recovers_weighted_sum_and_conditions(screening_table, clean_frame, formula, columns):
    table = screening_table.assign(flagged=screening_table.eval(formula, engine="python")).drop(
        columns="points"
    )
    assert find_label_rule(clean_frame(table), 0.98)["columns"] == columns


@pytest.mark.parametrize("seed", range(4))
def test_leak_checks_find_nothing_in_high_dimensional_noise(clean_frame, seed):
    table = pd.DataFrame(np.random.default_rng(seed).normal(size=(24, 40))).add_prefix("x")
    dataset = clean_frame(table.assign(y=np.arange(24) % 2))
    assert (dataset.leaks, find_label_rule(dataset, 0.98)) == ([], None)


def test_find_label_rule_returns_none_for_noisy_label(screening_table, clean_frame):
    noisy_labels = screening_table["points"] + np.random.default_rng(0).normal(size=150) > 3.5
    assert find_label_rule(clean_frame(screening_table.assign(flagged=noisy_labels)), 0.98) is None


def test_fit_encoding_imputes_median_or_adds_missing_level():
    numeric_encoding = fit_encoding(Column("n"), np.array([1, 2, 9, np.nan]))
    assert numeric_encoding.encode_values(np.array([np.nan])) == numeric_encoding.encode_values(
        np.array([2.0])
    )
    categorical_encoding = fit_encoding(Column("c", "abc"), np.repeat([0, 1, np.nan, 2], [9, 8, 7, 1]))
    assert (categorical_encoding.encode_values(np.array([1, np.nan, 2])) > 0).tolist() == [
        [0, 1, 0],
        [0, 0, 1],
        [0, 0, 0],
    ]
