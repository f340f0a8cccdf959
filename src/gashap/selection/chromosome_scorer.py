"""The networks' logits under each chromosome's mask, computed at most once."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from gashap.backends.base import MaskScorer
from gashap.io.checkpoint import Checkpoint
from gashap.spatial.region_masks import RegionMasks
from gashap.utils.progress import log_progress


class ChromosomeScorer:
    """Memoizes a mask scorer by chromosome.

    Parameters
    ----------
    create_mask_scorer
        Called when the first mask is scored, since it loads every network and scan.
    checkpoint
        Saves the logits. A search is a function of its seed and these, so a resumed one replays quickly.
    """

    def __init__(
        self,
        create_mask_scorer: Callable[[], MaskScorer],
        masks: RegionMasks,
        scan_count: int,
        checkpoint: Checkpoint | None = None,
    ) -> None:
        self._create_mask_scorer, self._masks, self._scan_count = create_mask_scorer, masks, scan_count
        self._checkpoint = checkpoint or Checkpoint()
        state = self._checkpoint.load_state() or {"chromosomes": [], "logits": []}
        self._cache = dict(zip(map(bytes, state["chromosomes"]), state["logits"], strict=True))

    @cached_property
    def mask_scorer(self) -> MaskScorer:
        return self._create_mask_scorer()

    def __call__(self, population: np.ndarray) -> np.ndarray:
        """The logits (chromosome, scan)."""
        keys = [chromosome.tobytes() for chromosome in population.astype(np.uint8)]
        for key in log_progress([key for key in dict.fromkeys(keys) if key not in self._cache], "masks"):
            self._cache[key] = self.mask_scorer(self._masks.build_mask(np.frombuffer(key, np.uint8)))
            self._checkpoint.save_state_if_due(self._export_state)
        return np.array([self._cache[key] for key in keys]).reshape(len(keys), self._scan_count)

    def _export_state(self) -> dict[str, np.ndarray]:
        chromosomes = [np.frombuffer(key, np.uint8) for key in self._cache]
        return {"chromosomes": np.array(chromosomes), "logits": np.array(list(self._cache.values()))}
