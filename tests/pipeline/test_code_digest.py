import subprocess
import sys

import pytest

from gashap.pipeline.code_digest import find_dependencies
from gashap.utils.package_paths import PACKAGE_DIR, WORKFLOW_DIR


def list_dependencies(script):
    paths = find_dependencies(WORKFLOW_DIR / f"scripts/{script}.py")
    return {path.relative_to(PACKAGE_DIR).as_posix() for path in paths if path.is_relative_to(PACKAGE_DIR)}


@pytest.mark.parametrize(
    ("script", "included", "excluded"),
    [
        ("run_search", "jit/simd.py", "training/cnn.py"),
        ("train_network", "utils/random_state.py", "selection/genetic_algorithm.py"),
        ("preprocess_scan", "spatial/data/template.nii.gz", "models/cnn.py"),
        # This module is imported inside a function.
        ("preprocess_scan", "preprocessing/fsl/morphometry.py", "pipeline/study_directory.py"),
        ("tabular_report", "reporting/templates/base.html", "pipeline/stages/report.py"),
        ("tabular_report", "reporting/templates/tabular.html", "selection/genetic_algorithm.py"),
    ],
)
def test_find_dependencies_includes_imports_and_excludes_other_stages(script, included, excluded):
    assert list_dependencies(script) & {included, excluded} == {included}


def test_find_dependencies_includes_every_loaded_module():
    code = "import sys, gashap.pipeline.stages.report\n"
    code += "print(*(module.__file__ for name, module in sys.modules.items() if 'gashap' in name))"
    loaded_paths = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout
    assert set(loaded_paths.split()) <= set(map(str, find_dependencies(WORKFLOW_DIR / "scripts/report.py")))
