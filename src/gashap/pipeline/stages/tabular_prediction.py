"""The job that predicts the rows of `tabular.predict`."""

from gashap.io.storage import PathLike
from gashap.io.tables import write_table
from gashap.tabular.model import predict_table


def write_predictions(model_path: PathLike, table_path: PathLike, predictions_path: PathLike) -> None:
    """Write the saved model's prediction and SHAP values for each row of the table."""
    write_table(predictions_path, predict_table(model_path, table_path))
