"""The cost function types and the search state that BFO and WOA both use."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

# Maps positions of shape (position_count, dimension) to costs of shape (position_count,).
BatchCost = Callable[[NDArray], NDArray]


class BoundedCost(ABC):
    """A batch cost with early termination: a cost above its limit may be any value above that limit."""

    @abstractmethod
    def __call__(self, positions: NDArray, limits: NDArray | None = None) -> NDArray: ...


class SearchState:
    """Evaluates positions in the unit cube within a budget, and records the best.

    Attributes
    ----------
    best_position, best_cost
        The first position that reached the minimum cost, and that cost.
    evaluations
        The number of positions evaluated.
    curve
        (evaluations, best cost) after each improvement.
    """

    def __init__(self, cost: BatchCost, max_evaluations: int | None = None) -> None:
        self._cost = cost
        self._max_evaluations = max_evaluations
        self.best_position: NDArray = np.empty(0)
        self.best_cost = np.inf
        self.evaluations = 0
        self.curve: list[tuple[int, float]] = []

    @property
    def is_budget_exhausted(self) -> bool:
        return self.evaluations == self._max_evaluations

    def evaluate_positions(self, positions: NDArray, limits: NDArray | None = None) -> NDArray:
        """Return the cost of each position, or infinity for those beyond `max_evaluations`.

        Parameters
        ----------
        positions
            Shape (position_count, dimension).
        limits
            For each position, the cost above which no exact value is needed. At least `best_cost`.
        """
        costs = np.full(len(positions), np.inf)
        if self._max_evaluations is not None:
            positions = positions[: self._max_evaluations - self.evaluations]
        if len(positions):
            if limits is not None and isinstance(self._cost, BoundedCost):
                costs[: len(positions)] = self._cost(positions, limits[: len(positions)])
            else:
                costs[: len(positions)] = self._cost(positions)
            for index in np.flatnonzero(costs < self.best_cost).tolist():
                if costs[index] < self.best_cost:
                    self.best_position, self.best_cost = positions[index].copy(), float(costs[index])
                    self.curve.append((self.evaluations + index + 1, self.best_cost))
            self.evaluations += len(positions)
        return costs
