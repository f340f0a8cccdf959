import numpy as np
import pytest
from linear_problems import REGION_COUNT, build_linear_problem
from sklearn.metrics import roc_auc_score

from gashap.config.search import SearchSettings
from gashap.errors import GashapError
from gashap.evaluation.subtypes import cluster_cases, search_subtype

SUBTYPES = np.repeat([2, 0, 1], [12, 32, 20])  # 0 is a control, and subtype 1 is the larger
LABELS, NETWORKS = (SUBTYPES > 0).astype(int), np.arange(len(SUBTYPES)) % 2
AFFECTED_REGIONS = {1: 4, 2: 1}  # the index of each subtype's region


def generate_region_logits(effect_sizes):
    """Noise of unit variance, plus each case's entry of `effect_sizes` in the region of its subtype."""
    region_logits = np.random.default_rng(0).normal(size=(len(SUBTYPES), REGION_COUNT))
    for subtype, region in AFFECTED_REGIONS.items():
        region_logits[:, region] += effect_sizes * (subtype == SUBTYPES)
    return region_logits


@pytest.mark.parametrize("seed", range(3))
def test_cluster_cases_recovers_subtypes_despite_severity_and_network_offsets(seed):
    rng = np.random.default_rng(seed)
    region_sums = generate_region_logits(rng.choice([8, 200], len(SUBTYPES)))
    region_sums += rng.normal(0, 300, (2, REGION_COUNT))[NETWORKS]
    problem = build_linear_problem(region_sums, LABELS, NETWORKS)
    subtypes, silhouette = cluster_cases(problem, region_sums, 2, seed)
    np.testing.assert_array_equal(subtypes, SUBTYPES)
    assert silhouette > 0.7


def test_cluster_cases_rejects_too_few_cases():
    region_sums = generate_region_logits(8)
    with pytest.raises(GashapError, match="32 cases are too few for 9 subtypes"):
        cluster_cases(build_linear_problem(region_sums, LABELS), region_sums, 9, 0)


@pytest.mark.parametrize(("subtype", "case_count", "region_id"), [(1, 20, "50"), (2, 12, "20")])
def test_search_subtype_selects_only_region_of_subtype(subtype, case_count, region_id):
    rng, region_logits, is_member = np.random.default_rng(0), generate_region_logits(3), subtype == SUBTYPES
    problem = build_linear_problem(region_logits, LABELS, is_regional=True)
    population = rng.integers(4, size=region_logits.shape, dtype=np.uint8)
    settings = SearchSettings(region_cost=0.03, patience=10)  # more than a region of noise gains by chance
    record = search_subtype(problem, is_member, population, settings, rng)
    assert (record["cases"], record["genes"]) == (case_count, {region_id: 2})
    for name, other_subtype in (("controls", 0), ("other_cases", 3 - subtype)):
        rows = np.isin(SUBTYPES, [subtype, other_subtype])
        expected = roc_auc_score(is_member[rows], region_logits[rows, AFFECTED_REGIONS[subtype]])
        assert record[f"auc_against_{name}"] == pytest.approx(expected)
