"""A study's own copy of its atlas, so that the output directory is complete wherever it is moved."""

from pathlib import Path

import numpy as np
import pandas as pd

from gashap.config.inputs import AtlasSettings
from gashap.io.tables import write_table
from gashap.pipeline.layout import DerivativesLayout
from gashap.spatial.atlas_loading import load_atlas
from gashap.spatial.template import write_grid_image


def write_atlas(root: Path, settings: AtlasSettings) -> None:
    """Write the label image on the grid, and the table of names, into the study in `root`."""
    layout, atlas = DerivativesLayout(root), load_atlas(settings)
    write_grid_image(layout.atlas_image, atlas.labels.astype(np.int32))
    write_table(layout.atlas_table, pd.DataFrame({"id": atlas.ids, "name": atlas.names}))
