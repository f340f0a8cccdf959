"""Running the preprocessing stage in a test, and reading its output files."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from preprocessing.phantoms import get_region_mask

from gashap.config.inputs import PreprocessingSettings
from gashap.pipeline import scan_files
from gashap.pipeline.stages.preprocess import preprocess_scan
from gashap.spatial.template import read_grid_image

SETTINGS = PreprocessingSettings()


class PreprocessingRun:
    """One call of `preprocess_scan`, which writes to the directory `out` next to `source`."""

    def __init__(self, source: Path, preprocessor="builtin", orientation=None, **overrides):
        self.stem = source.parent / "out/sub-1"
        settings = replace(SETTINGS, **overrides)
        self.record = preprocess_scan(source, orientation, self.stem, preprocessor, settings)

    def read_matrix(self) -> np.ndarray:
        return np.loadtxt(f"{self.stem}{scan_files.MATRIX}")

    def read_image(self) -> np.ndarray:
        return read_grid_image(f"{self.stem}{scan_files.IMAGE}")

    def list_suffixes(self) -> set[str]:
        return {path.name.removeprefix("sub-1") for path in self.stem.parent.iterdir()}

    def find_darker_hippocampus(self) -> str:
        image = self.read_image()
        left, right = (image[get_region_mask(f"{side} Hippocampus")].mean() for side in ("Left", "Right"))
        return "left" if left < 0.75 * right else "right" if right < 0.75 * left else "neither"
