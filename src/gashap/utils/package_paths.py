"""Where the installed package and its workflow are."""

from pathlib import Path

PACKAGE_DIR = Path(__file__).parents[1]
# A wheel contains the workflow inside the package; a checkout has it beside src/.
WORKFLOW_DIR = next(
    path for path in (PACKAGE_DIR / "workflow", PACKAGE_DIR.parents[1] / "workflow") if path.is_dir()
)
