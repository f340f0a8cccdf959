"""Jobs must not import a slow library that they do not run."""

import subprocess
import sys

from subprocesses import build_environment

from gashap.utils.package_paths import PACKAGE_DIR

EXPLAIN_REGIONAL_NETWORK = """
import numpy as np
from small_networks import generate_regional_network

import gashap.pipeline.job_study
from gashap.config.models import AttributionSettings
from gashap.pipeline.stages.explain import build_references, compute_shap_heatmap

network = generate_regional_network(np.random.default_rng(0))
inputs = np.ones(network.get_input_shape())
assert compute_shap_heatmap(network, inputs, build_references(network), AttributionSettings()).any()
"""


def list_imported_modules(code):
    """Run `code` in a new process, and return the names in its `sys.modules`."""
    command = [sys.executable, "-c", f"{code}\nimport sys\nprint(*sys.modules)"]
    return set(subprocess.check_output(command, env=build_environment(), text=True).split())


def test_entry_points_and_stages_import_no_tensorflow():
    stages = {path.stem for path in (PACKAGE_DIR / "pipeline/stages").glob("[!_]*.py")}
    assert stages >= {"preprocess", "train", "explain", "search", "evaluate", "report"}
    modules = ["cli", "api", "pipeline.prediction", *(f"pipeline.stages.{stage}" for stage in sorted(stages))]
    assert "tensorflow" not in list_imported_modules("\n".join(f"import gashap.{name}" for name in modules))


def test_regional_explain_stage_imports_no_numba_or_tensorflow():
    assert not {"numba", "tensorflow"} & list_imported_modules(EXPLAIN_REGIONAL_NETWORK)
