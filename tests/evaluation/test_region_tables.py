import numpy as np
import pandas as pd
import pytest
from linear_problems import CUBE_VOXEL_COUNT, REGION_COUNT, build_linear_problem
from sklearn.metrics import roc_auc_score

from gashap.config.search import SearchSettings
from gashap.evaluation.region_tables import ALTERNATIVE_COLUMNS, find_alternatives, tabulate_regions

LABELS = np.repeat([0, 1], [70, 50])


@pytest.fixture(name="region_logits", scope="module")
def generate_region_logits():
    """A and C differ between the groups, B is a noisy copy of C and E of A, and D and F are noise."""
    region_logits = np.random.default_rng(0).normal(size=(len(LABELS), REGION_COUNT))
    region_logits[:, [0, 2]] += np.outer(LABELS, [1.5, 2.5])
    region_logits[:, [4, 1]] = region_logits[:, [0, 2]] + 0.5 * region_logits[:, [4, 1]]
    return region_logits


@pytest.fixture(name="tables", scope="module")
def tabulate_selection(region_logits):
    """The tables for a mask of A and of C eroded."""
    selection = {"genes": {"10": 2, "30": 1}, "frequency": {"10": 0.9, "20": 0.2}}
    effects = pd.DataFrame({"volume_change_percent": 0, "effect_size": range(REGION_COUNT), "direction": ""})
    problem = build_linear_problem(region_logits, LABELS)
    return tabulate_regions(problem, selection, region_logits, effects.assign(q_value=0.5), SearchSettings())


def build_regions(genes, p_values):
    indices = np.arange(len(genes))
    return pd.DataFrame(
        {"id": indices + 1, "name": [*"ABCDE"], "gene": genes, "p_alone": p_values, "auc_alone": indices / 10}
    )


def test_tabulate_regions_describes_every_region(tables, region_logits):
    regions = tables.all_regions
    assert regions["shape"].tolist() == ["keep", "omit", "erode", "omit", "omit", "omit"]
    assert regions["voxels"].tolist() == [CUBE_VOXEL_COUNT] * 2 + [1] + [CUBE_VOXEL_COUNT] * 3
    assert regions["effect_size"].tolist() == list(range(REGION_COUNT))
    np.testing.assert_array_equal(regions["frequency"], [0.9, 0.2] + [np.nan] * 4)
    assert regions[["x", "y", "z"]].to_numpy().tolist() == [[x, -122, -68] for x in range(-86, -35, 10)]
    expected_aucs = [roc_auc_score(LABELS, logits) for logits in region_logits.T]
    np.testing.assert_allclose(regions["auc_alone"], expected_aucs)
    difference = region_logits[LABELS == 1].mean(axis=0) - region_logits[LABELS == 0].mean(axis=0)
    np.testing.assert_allclose(regions["mean_shap"], difference / 2)


def test_list_selected_regions_orders_by_ablation(tables, region_logits):
    selected = tables.list_selected_regions()
    assert selected["name"].tolist() == ["C", "A"]
    assert (selected["log_loss_rise_without"] > 0).all()
    mask_auc = roc_auc_score(LABELS, region_logits[:, 0] + region_logits[:, 2])
    expected = [mask_auc - roc_auc_score(LABELS, region_logits[:, remaining]) for remaining in (0, 2)]
    np.testing.assert_allclose(selected["auc_fall_without"], expected)


def test_tabulate_regions_pairs_alternatives_with_their_correlated_regions(tables, region_logits):
    alternatives, correlations = tables.alternatives, np.corrcoef(region_logits.T)
    assert alternatives[["name", "stands_in_for"]].to_numpy().tolist() == [["B", "C"], ["E", "A"]]
    np.testing.assert_allclose(alternatives["correlation"], [correlations[1, 2], correlations[4, 0]])


def test_trade_off_passes_from_empty_mask_through_final_mask(tables, region_logits):
    trade_off = tables.trade_off
    assert trade_off["regions"].tolist() == list(range(REGION_COUNT + 1))
    assert trade_off["step"][:3].tolist() == ["", "C", "A"]
    assert trade_off["log_loss"][0] == pytest.approx(np.log(2))
    path_logits = region_logits[:, ["ABCDEF".index(name) for name in trade_off["step"][1:]]].cumsum(axis=1)
    expected = [0.5, *(roc_auc_score(LABELS, logits) for logits in path_logits.T)]
    np.testing.assert_allclose(trade_off["auc"], expected)


def test_find_alternatives_applies_bonferroni_correction_and_signed_correlation():
    first, second = np.array([[1.0, -1, 1, -1], [1, 1, -1, -1]])  # orthogonal, with equal norms
    logits = np.array([first, second, 3 * first - 4 * second, first, 5 * first + 12 * second])
    regions = build_regions([2, 2, 0, 0, 0], [0, 0, 0.009, 0.011, 0.001])  # the threshold is 0.05 / 5
    alternatives = find_alternatives(regions, logits)
    assert alternatives[["name", "stands_in_for"]].to_numpy().tolist() == [["E", "B"], ["C", "A"]]
    assert alternatives["correlation"].tolist() == pytest.approx([12 / 13, 3 / 5])


@pytest.mark.parametrize("first_gene", [0, 2], ids=["empty_mask", "constant_selected_region"])
def test_find_alternatives_omits_counterpart_without_defined_correlation(first_gene):
    logits = np.outer(range(5), [1.0, -1, 2])
    alternatives = find_alternatives(build_regions([first_gene, 0, 0, 0, 0], [1, 0.001, 1, 1, 1]), logits)
    assert alternatives.columns.tolist() == ALTERNATIVE_COLUMNS
    assert alternatives["name"].tolist() == ["B"]
    assert alternatives[["stands_in_for", "correlation"]].isna().all(axis=None)
