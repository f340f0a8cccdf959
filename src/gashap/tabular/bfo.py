"""Bacterial Foraging Optimisation (BFO; Passino 2002) over the unit cube."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from gashap.tabular.optimization import BatchCost, SearchState

ATTRACTANT_WIDTH = 0.2
REPELLENT_WIDTH = 10.0


@dataclass(frozen=True)
class Foraging:
    """The parameters of BFO. `tabular.selection` in config/README.md describes them."""

    bacteria: int = 20
    chemotactic_steps: int = 30
    swim_steps: int = 4
    reproductions: int = 4
    dispersals: int = 2
    dispersal_probability: float = 0.25
    step_size: float = 0.7
    swarming: float = 0.0001
    tumble: str = "sparse"
    undo_worse_steps: bool = True
    max_evaluations: int | None = None


def minimize_bfo(
    cost: BatchCost, initial_positions: NDArray, parameters: Foraging, rng: np.random.Generator
) -> SearchState:
    """Minimize `cost` by chemotaxis, swarming, reproduction, and elimination and dispersal.

    Parameters
    ----------
    initial_positions
        Shape (population_size, dimension), in the unit cube.
    """
    search = SearchState(cost, parameters.max_evaluations)
    positions = initial_positions.copy()
    costs = search.evaluate_positions(positions)
    for dispersal_index in range(parameters.dispersals):
        if dispersal_index:
            is_dispersed = rng.random(len(positions)) < parameters.dispersal_probability
            positions[is_dispersed] = rng.random(positions[is_dispersed].shape)
            costs[is_dispersed] = search.evaluate_positions(positions[is_dispersed])
        for _ in range(parameters.reproductions):
            accumulated_costs = np.zeros(len(positions))
            for _ in range(parameters.chemotactic_steps):
                if search.is_budget_exhausted:
                    return search
                accumulated_costs += _run_chemotactic_step(search, positions, costs, parameters, rng)
            parent_indices = np.argsort(accumulated_costs, kind="stable")[: (len(positions) + 1) // 2]
            offspring_indices = np.resize(parent_indices, len(positions))
            positions, costs = positions[offspring_indices], costs[offspring_indices]
    return search


def compute_swarming_cost(positions: NDArray, population: NDArray, depth: float) -> NDArray:
    """Compute the cell-to-cell term of each position: long-range attraction and short-range repulsion.

    Parameters
    ----------
    positions, population
        The positions to evaluate and those of all bacteria, one per row.
    depth
        The depth of the attractant and the height of the repellent.
    """
    squared_distances = cdist(positions, population, "sqeuclidean")
    repulsion = np.exp(-REPELLENT_WIDTH * squared_distances)
    attraction = np.exp(-ATTRACTANT_WIDTH * squared_distances)
    return depth * (repulsion - attraction).sum(axis=1)


def _run_chemotactic_step(
    search: SearchState, positions: NDArray, costs: NDArray, parameters: Foraging, rng: np.random.Generator
) -> NDArray:
    """Update `positions` and `costs` in place, and return the costs including the swarming term."""
    # A heavy-tailed direction lies mostly along one or two axes, so a step toggles one or two columns in
    # any dimension. A uniform direction changes each coordinate too little to toggle a column.
    shape = positions.shape
    steps = rng.standard_cauchy(shape) if parameters.tumble == "sparse" else rng.uniform(-1, 1, shape)
    steps *= parameters.step_size / np.linalg.norm(steps, axis=1, keepdims=True)
    population = positions.copy()
    total_costs = costs + compute_swarming_cost(positions, population, parameters.swarming)
    active_indices = np.arange(len(positions))
    for _ in range(1 + parameters.swim_steps):
        candidates = np.clip(positions[active_indices] + steps[active_indices], 0, 1)
        swarming_costs = compute_swarming_cost(candidates, population, parameters.swarming)
        limits = None
        if parameters.undo_worse_steps:
            limits = np.maximum(costs[active_indices], total_costs[active_indices] - swarming_costs)
        candidate_costs = search.evaluate_positions(candidates, limits)
        candidate_totals = candidate_costs + swarming_costs
        is_improved = candidate_totals < total_costs[active_indices]
        is_accepted = (
            is_improved | (candidate_costs <= costs[active_indices]) | (not parameters.undo_worse_steps)
        )
        accepted_indices = active_indices[is_accepted]
        positions[accepted_indices] = candidates[is_accepted]
        costs[accepted_indices] = candidate_costs[is_accepted]
        total_costs[accepted_indices] = candidate_totals[is_accepted]
        active_indices = active_indices[is_improved]
        if not len(active_indices):
            break
    return total_costs
