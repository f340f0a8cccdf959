"""The job that compares the feature selection methods, with `tabular.compare`."""

from gashap.config.settings import Settings
from gashap.io.storage import PathLike
from gashap.io.tables import write_table
from gashap.tabular.comparison import compare_selectors
from gashap.tabular.dataset import read_dataset


def write_cost_curves(dataset_path: PathLike, settings: Settings, curves_path: PathLike) -> None:
    """Write the best-cost curves of BFO, GA, PSO, GWO and PCA."""
    write_table(curves_path, compare_selectors(read_dataset(dataset_path), settings.tabular, settings.seed))
