"""The Whale Optimisation Algorithm (WOA; Mirjalili and Lewis 2016) over the unit cube."""

import numpy as np
from numpy.typing import NDArray

from gashap.tabular.optimization import BatchCost, SearchState


def minimize_woa(
    cost: BatchCost,
    initial_positions: NDArray,
    iteration_count: int,
    rng: np.random.Generator,
    step_scales: tuple[float, float] = (1.0, 1.0),
) -> SearchState:
    """Minimize `cost` by WOA's encircling, spiral and exploration updates.

    Parameters
    ----------
    initial_positions
        Shape (population_size, dimension), in the unit cube.
    step_scales
        The factor on the coefficient A at the population's minimum and maximum cost, interpolated linearly
        in between. This is our interpretation of C1 and C3 in XAI-ASD. (1, 1) is the original WOA.
    """
    search = SearchState(cost)
    positions = initial_positions
    costs = search.evaluate_positions(positions)
    for iteration in range(iteration_count):
        # a, r1 and r2 are the symbols of Mirjalili and Lewis.
        a = 2 * (1 - iteration / iteration_count)
        r1, r2, update_draws, spiral_draws = rng.random((4, len(positions), 1))
        normalized_costs = (costs - costs.min()) / (np.ptp(costs) or 1)
        coefficient_a = (2 * a * r1 - a) * np.interp(normalized_costs, (0, 1), step_scales)[:, None]
        best_position = search.best_position
        random_positions = positions[rng.integers(len(positions), size=len(positions))]
        targets = np.where(np.abs(coefficient_a) < 1, best_position, random_positions)
        # The coefficient C multiplies a position, so the update depends on the origin: use the cube's center.
        encircling_positions = targets - coefficient_a * np.abs(2 * r2 * (targets - 0.5) - (positions - 0.5))
        phases = 2 * spiral_draws - 1
        distances = np.abs(best_position - positions)
        spiral_positions = best_position + distances * np.exp(phases) * np.cos(2 * np.pi * phases)
        positions = np.clip(np.where(update_draws < 0.5, encircling_positions, spiral_positions), 0, 1)
        costs = search.evaluate_positions(positions)
    return search
