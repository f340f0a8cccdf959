"""The environment of a test's Python subprocess."""

import os
from pathlib import Path


def build_environment(**variables):
    """This process's environment with `variables`, and with the test helpers appended to PYTHONPATH."""
    paths = filter(None, [os.environ.get("PYTHONPATH"), str(Path(__file__).parent)])
    return os.environ | {"PYTHONPATH": os.pathsep.join(paths)} | variables
