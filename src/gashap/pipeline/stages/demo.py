"""The stage that generates the scans of the demo cohort."""

from collections.abc import Sequence

import numpy as np

from gashap.config.inputs import DemoSettings
from gashap.datasets.synthetic_head import generate_synthetic_head
from gashap.io.storage import PathLike, write_atomically
from gashap.utils.progress import log_progress


def generate_demo_scans(
    paths: Sequence[PathLike], is_case: Sequence[bool], settings: DemoSettings, seed: int
) -> None:
    """Write one synthetic T1 scan to each of `paths`.

    Parameters
    ----------
    is_case
        For each path, whether the scan gets the darkening and shrinkage of `settings`.
    """
    for index, path in enumerate(log_progress(paths, "synthetic scans")):
        rng = np.random.default_rng([seed, index])
        darkening = _draw_losses(rng, settings.regions, settings.darkening, is_case[index])
        shrinkage = _draw_losses(rng, settings.regions, settings.shrinkage, is_case[index])
        with write_atomically(path) as temporary_path:
            generate_synthetic_head(rng, darkening, shrinkage=shrinkage).to_filename(temporary_path)


def _draw_losses(
    rng: np.random.Generator, regions: Sequence[str], bounds: Sequence[float], is_case: bool
) -> dict[str, float]:
    """Draw each region's loss uniformly within `bounds`. A control consumes the same draws, but loses 0."""
    return dict(zip(regions, rng.uniform(min(bounds), max(bounds), len(regions)) * is_case, strict=True))
