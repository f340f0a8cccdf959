import numpy as np
import pandas as pd
import pytest

from gashap.errors import GashapError
from gashap.tabular.folds import assign_folds
from gashap.tabular.training import compute_baseline_logits

ID_FORMATS = {
    "text": lambda subject, visit: f"STUDY-{subject % 3}-{subject:04}",
    "integer": lambda subject, visit: 1000 + 37 * subject,
    "name": lambda subject, visit: f"{chr(65 + subject % 26)}ana {chr(65 + subject // 26)}ell",
    "suffix": lambda subject, visit: f"S{subject:02}_{visit + 1}",
    "named_visit": lambda subject, visit: (
        f"002_S_{subject:04}_{['bl', 'm06', 'm12', 'm24', 'm36', 'm48'][visit]}"
    ),
    "bids": lambda subject, visit: f"sub-{subject}_ses-{visit}",
    "unseparated": lambda subject, visit: f"P{subject}V{visit}",
    "prefix": lambda subject, visit: f"v{visit}-{subject}",
    "last_digit": lambda subject, visit: 10 * (100 + subject) + visit,
}


def make_visits(seed, id_format, is_balanced=True, is_label_constant=True, subject_count=60, noise=0.2):
    """Return a shuffled table of visits with random labels, and each row's true subject."""
    rng = np.random.default_rng(seed)
    visit_counts = np.full(subject_count, 4) if is_balanced else rng.integers(1, 7, subject_count)
    subjects = np.repeat(np.arange(subject_count), visit_counts)
    visits = np.concatenate([np.arange(count) for count in visit_counts])
    features = rng.normal(size=(subject_count, 8))[subjects] + noise * rng.normal(size=(len(subjects), 8))
    labels = rng.integers(0, 2, subject_count)[subjects]
    table = pd.DataFrame(features).add_prefix("x")
    table["years"] = rng.integers(20, 80, subject_count)[subjects]
    table["key"] = list(map(ID_FORMATS[id_format], subjects, visits))
    table["y"] = labels if is_label_constant else labels ^ (rng.random(len(subjects)) < 0.25)
    order = rng.permutation(len(table))
    return table.iloc[order], subjects[order]


def make_independent_rows(seed, row_count):
    """Return one row per subject, with correlated feature columns that have repeated values."""
    rng = np.random.default_rng(seed)
    age, site = rng.integers(18, 90, row_count), rng.integers(0, 12, row_count)
    items = (rng.normal(size=(row_count, 12)) + rng.normal(size=(row_count, 1)) > 0).astype(int)
    measures = age[:, None] / 10 + 0.4 * rng.normal(size=(12, 6))[site] + rng.normal(size=(row_count, 6))
    countries = np.array([f"{first}{second}land" for first in "ABCDEFGH" for second in "aeiou"])
    return (
        pd.DataFrame(measures)
        .add_prefix("x")
        .assign(
            key=[f"{site_index:02}-{index:04}" for index, site_index in enumerate(site)],
            a=age,
            b=[f"C{site_index:02}" for site_index in site],
            c=countries[rng.zipf(1.5, row_count) % 40],
            d=(100 * measures[:, 0]).round(),
            e=rng.poisson(20, row_count) * (rng.random(row_count) < 0.6),
            f=items.sum(axis=1),
            g=(np.datetime64("2020-01-01") + rng.integers(0, 200, row_count)).astype(str),
            y=items.sum(axis=1) + age / 10 + rng.normal(size=row_count) > 11,
        )
    )


def assert_same_partition(actual, expected):
    assert pd.factorize(actual)[0].tolist() == pd.factorize(expected)[0].tolist()


@pytest.mark.parametrize(
    ("name", "id_format"), [("USUBJID", "text"), ("subjectkey", "integer"), ("name", "suffix")]
)
def test_baseline_scores_random_subject_labels_at_chance(clean_frame, name, id_format):
    dataset = clean_frame(make_visits(0, id_format)[0].rename(columns={"key": name}))
    is_test = assign_folds(dataset.labels, dataset.subjects, 2, 0) == 0
    logits = compute_baseline_logits(dataset.select_rows(~is_test), dataset.select_rows(is_test), 0)[
        "neural_network"
    ]
    assert np.mean((logits > 0) == dataset.labels[is_test]) < 0.7


@pytest.mark.parametrize("is_regular", [True, False])
@pytest.mark.parametrize("id_format", ID_FORMATS)
def test_clean_table_detects_subjects_from_values(clean_frame, id_format, is_regular):
    is_label_constant = is_regular or id_format == "name"
    table, subjects = make_visits(1, id_format, is_regular, is_label_constant)
    dataset = clean_frame(table)
    assert_same_partition(dataset.subjects, subjects)
    assert list(dataset.excluded) == ["key"]
    assert dataset.ids.tolist() == table["key"].astype(str).tolist()


@pytest.mark.parametrize("row_count", [80, 200, 600])
@pytest.mark.parametrize("seed", range(2))
def test_clean_table_does_not_group_by_feature_columns(clean_frame, seed, row_count):
    dataset = clean_frame(make_independent_rows(seed, row_count))
    assert dataset.subject_count == row_count
    assert set("abcdef") <= set(dataset.column_names)


def test_clean_table_groups_by_dropped_column(clean_frame):
    table, subjects = make_visits(0, "text")
    assert_same_partition(clean_frame(table, drop=["key"]).subjects, subjects)


def test_clean_table_groups_visit_replicates_by_subject(clean_frame):
    table, subjects = make_visits(0, "suffix")
    replicates = pd.concat([table, table.assign(x0=table["x0"] + 0.01)])
    assert_same_partition(clean_frame(replicates).subjects, np.tile(subjects, 2))


def test_clean_table_groups_duplicate_rows(clean_frame):
    table = make_independent_rows(0, 100).drop(columns="key")
    source_indices = np.random.default_rng(0).integers(0, 100, 200)
    assert_same_partition(clean_frame(table.iloc[source_indices]).subjects, source_indices)


def test_clean_table_does_not_group_coincidentally_equal_rows(screening_table, clean_frame):
    assert clean_frame(screening_table.drop(columns=["age", "town"])).subject_count == 150


def test_clean_table_rejects_ambiguous_subject_column(clean_frame):
    table, subjects = make_visits(0, "text", noise=100)
    table = table.drop(columns="years").assign(y=np.arange(240) % 2)
    with pytest.raises(
        GashapError, match=r"'key' divides the 240 rows into 60.*tabular.subject.*tabular.categories"
    ):
        clean_frame(table)
    assert_same_partition(clean_frame(table, subject="key").subjects, subjects)
    assert clean_frame(table, categories=["key"]).subject_count == 240


def test_clean_table_rejects_ambiguous_subject_suffix(clean_frame):
    table, subjects = make_visits(0, "suffix", noise=100)
    table = table.drop(columns="years").assign(y=np.arange(240) % 2)
    with pytest.raises(GashapError, match=r"tabular.subject_pattern to '") as error:
        clean_frame(table)
    pattern = str(error.value).split("subject_pattern to '")[1].split("'")[0]
    assert_same_partition(clean_frame(table, subject="key", subject_pattern=pattern).subjects, subjects)
    assert clean_frame(table, subject="key").subject_count == 240
