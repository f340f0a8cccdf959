"""The job that generates the input of the `tabular` target if the setting `table` is not given."""

from gashap.io.storage import PathLike
from gashap.io.tables import write_table
from gashap.tabular.questionnaire import generate_questionnaire


def write_questionnaire(seed: int, table_path: PathLike) -> None:
    """Write a synthetic questionnaire."""
    write_table(table_path, generate_questionnaire(seed=seed))
