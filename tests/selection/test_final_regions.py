import numpy as np
import pytest
from linear_problems import build_linear_problem

from gashap.config.search import SearchSettings
from gashap.selection.final_regions import filter_significant_regions, select_final_regions

EXPERIMENTS = {
    "experiment-1": {"10": 1, "20": 2, "30": 2, "40": 2, "50": 2},
    "experiment-2": {"10": 3, "20": 2, "30": 2, "40": 2, "60": 2},
}
SUBSAMPLES = [
    {"genes": {"10": 2, "20": 1, "30": 2, "40": 2}, "left_out_auc": {"masked": 0.9, "whole": 0.6}},
    {"genes": {"10": 2, "20": 3, "40": 2}, "left_out_auc": {"masked": 0.7, "whole": 0.8}},
    {"genes": {"10": 2, "40": 2, "50": 2}, "left_out_auc": {}},
    {"genes": {"10": 2, "50": 2}, "left_out_auc": {}},
]


def build_problem(is_regional=False):
    """Every region separates the groups perfectly, except region 40, which is constant."""
    labels = np.arange(40) % 2
    return build_linear_problem(np.outer(labels, [1.0, 1, 1, 0, 1, 1]), labels, is_regional=is_regional)


def test_select_final_regions_removes_unshared_unstable_and_nonsignificant_regions():
    selection = select_final_regions(build_problem(), EXPERIMENTS, SUBSAMPLES, SearchSettings(), 0.5)
    assert selection["intersection"] == {"10": 3, "20": 2, "30": 2, "40": 2}
    assert selection["frequency"] == {"10": 1, "20": 0.5, "30": 0.25, "40": 0.75, "50": 0.5, "60": 0}
    assert (selection["unstable"], selection["silent"]) == ({"30": 2}, {"40": 2})
    assert selection["genes"] == {"10": 3, "20": 2}
    assert selection["searches"] == 4
    assert selection["left_out_auc"] == pytest.approx({"masked": 0.8, "whole": 0.7})


def test_select_final_regions_skips_stability_filter_without_subsamples():
    selection = select_final_regions(build_problem(), EXPERIMENTS, [], SearchSettings(), 0.5)
    assert selection["genes"] == {"10": 3, "20": 2, "30": 2}
    assert (selection["unstable"], selection["frequency"], selection["left_out_auc"]) == ({}, {}, {})


def test_select_final_regions_skips_significance_filter_for_regional_networks():
    problem = build_problem(is_regional=True)
    selection = select_final_regions(problem, EXPERIMENTS, SUBSAMPLES, SearchSettings(), 0.5)
    assert (selection["genes"], selection["silent"]) == ({"10": 3, "20": 2, "40": 2}, {})
    assert selection["region_cost"] == pytest.approx(0.005 * 100 / 40)


@pytest.mark.parametrize(("max_p", "expected"), [(0.1, [3, 0, 0, 2]), (0.001, [0] * 4), (1, [3, 0, 1, 2])])
def test_filter_significant_regions_omits_regions_above_max_p(max_p, expected):
    def compute_p_values(population):
        return (population > 0) @ [0.01, 0, 0.3, 0.1]

    chromosome = np.array([3, 0, 1, 2], np.uint8)
    assert filter_significant_regions(chromosome, compute_p_values, max_p).tolist() == expected
    assert not filter_significant_regions(np.zeros(4, np.uint8), compute_p_values, max_p).any()


def test_filter_significant_regions_tests_dilated_regions_undilated():
    def compute_p_values(population):
        return np.where(population.max(axis=1) == 3, 0, (population > 0) @ [0.4, 0.01])

    assert filter_significant_regions(np.array([3, 3], np.uint8), compute_p_values, 0.05).tolist() == [0, 3]
