import numpy as np
import pytest

from gashap.cohort.columns import read_rows
from gashap.io.tables import read_table


@pytest.mark.parametrize("seed", range(5))
def test_clean_table_merges_sex_spellings_like_cohort_reader(screening_table, clean_frame, tmp_path, seed):
    rng = np.random.default_rng(seed)
    spellings = rng.choice(["M", "male", "F", "female", "Woman", "MAN", "m", "FEMALE"], 150)
    dataset = clean_frame(screening_table.assign(var7=spellings), "flagged")
    index = dataset.column_names.index("var7")
    cohort_rows = read_rows(read_table(tmp_path / "table.csv"), {"sex": "var7"})
    assert len(dataset.columns[index].levels) == 2
    assert dataset.values[:, index].tolist() == [row["sex"] == "M" for row in cohort_rows]


@pytest.mark.parametrize(
    ("spellings", "level_count"),
    [
        (["M", "male", "F", "female", "nonbinary"], 3),
        (["Y", "yes", "TRUE", "n", "No"], 2),
        (["S", "M", "L"], 3),
        (["N", "S", "no"], 3),
    ],
)
def test_clean_table_merges_only_synonymous_levels(screening_table, clean_frame, spellings, level_count):
    dataset = clean_frame(screening_table.assign(x=np.resize(spellings, 150)), "flagged")
    assert len(dataset.columns[dataset.column_names.index("x")].levels) == level_count


def test_clean_table_reads_blank_checkbox_as_no(screening_table, clean_frame):
    dataset = clean_frame(screening_table.assign(item0=np.where(screening_table["item0"], "x", "")))
    assert (
        dataset.values[:, dataset.column_names.index("item0")].tolist() == screening_table["item0"].tolist()
    )


def test_clean_table_treats_negated_class_as_negative(screening_table, clean_frame):
    labels = np.where(screening_table.index < 100, "Demented", "Nondemented")
    assert clean_frame(screening_table.assign(flagged=labels)).classes == ["Nondemented", "Demented"]


def test_predict_table_treats_sex_spellings_identically(screening_table, clean_frame, predict_rows):
    dataset = clean_frame(screening_table[["sex", "age", "flagged"]])
    predictions = predict_rows(dataset, {"sex": ["m", "Male", "man", "f", "female"], "age": 30})
    assert predictions["notes"].tolist() == [""] * 5
    assert predictions["probability"].factorize()[0].tolist() == [0, 0, 0, 1, 1]
