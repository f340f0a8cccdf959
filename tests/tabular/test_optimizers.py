import numpy as np
import pytest

from gashap.tabular.bfo import Foraging, compute_swarming_cost, minimize_bfo
from gashap.tabular.woa import minimize_woa

# Away from the center and the corners, which an optimizer might reach by bias alone.
OPTIMUM = np.array([0.31, 0.68])
ORIGINAL_BFO_PARAMETERS = {"tumble": "uniform", "undo_worse_steps": False, "swarming": 0.1}


def evaluate_sphere(positions):
    return ((10 * (positions - OPTIMUM)) ** 2).sum(axis=1)


def evaluate_rastrigin(positions):
    x = 10.24 * (positions - OPTIMUM)
    return (10 + x**2 - 10 * np.cos(2 * np.pi * x)).sum(axis=1)


def evaluate_ackley(positions):
    x = 10 * (positions - OPTIMUM)
    cosine_term = np.exp(np.cos(2 * np.pi * x).mean(axis=1))
    return 20 + np.e - 20 * np.exp(-0.2 * np.sqrt((x**2).mean(axis=1))) - cosine_term


@pytest.mark.parametrize("objective", [evaluate_sphere, evaluate_rastrigin, evaluate_ackley])
@pytest.mark.parametrize("overrides", [{}, ORIGINAL_BFO_PARAMETERS], ids=["default", "original"])
def test_bfo_finds_global_optimum(objective, overrides):
    rng = np.random.default_rng(0)
    parameters = Foraging(chemotactic_steps=30, reproductions=1, dispersals=12, step_size=0.004, **overrides)
    search = minimize_bfo(objective, rng.random((150, 2)), parameters, rng)
    assert search.best_position == pytest.approx(OPTIMUM, abs=parameters.step_size / 2)


@pytest.mark.parametrize("objective", [evaluate_sphere, evaluate_rastrigin, evaluate_ackley])
@pytest.mark.parametrize("step_scales", [(1, 1), (0.5, 1)])
def test_woa_finds_global_optimum(objective, step_scales):
    rng = np.random.default_rng(0)
    search = minimize_woa(objective, rng.random((60, 2)), 300, rng, step_scales)
    assert search.best_position == pytest.approx(OPTIMUM, abs=0.001)


def test_bfo_finds_target_subset_of_30_columns():
    rng = np.random.default_rng(0)
    expected_mask = rng.random(30) < 0.3
    search = minimize_bfo(
        lambda x: ((x > 0.5) != expected_mask).mean(axis=1), rng.random((20, 30)), Foraging(), rng
    )
    assert search.best_cost == 0


def test_swarming_cost_attracts_at_long_range_and_repels_at_short_range():
    coincident_cost, near_cost, far_cost = compute_swarming_cost(
        np.array([[0.0], [0.6], [9.0]]), np.zeros((1, 1)), 0.1
    )
    assert near_cost == pytest.approx(0.1 * np.exp(-10 * 0.36) - 0.1 * np.exp(-0.2 * 0.36))
    assert near_cost < min(coincident_cost, far_cost)


def test_bfo_duplicates_best_half_and_disperses_population():
    evaluated_positions = []

    def record_cost(positions):
        evaluated_positions.append(positions[:, 0].copy())
        return positions[:, 0]

    parameters = Foraging(
        chemotactic_steps=1, swim_steps=0, reproductions=2, step_size=1e-9, dispersal_probability=1
    )
    minimize_bfo(record_cost, np.array([[0.9], [0.1], [0.8], [0.2]]), parameters, np.random.default_rng(0))
    assert sorted(evaluated_positions[2]) == pytest.approx([0.1, 0.1, 0.2, 0.2])
    assert len(np.unique(evaluated_positions[3].round(6))) == 4


def test_bfo_stops_exactly_at_max_evaluations():
    rng, batch_sizes = np.random.default_rng(0), []

    def record_cost(positions):
        batch_sizes.append(len(positions))
        return evaluate_sphere(positions)

    search = minimize_bfo(record_cost, rng.random((20, 2)), Foraging(max_evaluations=333), rng)
    assert sum(batch_sizes) == search.evaluations == 333
