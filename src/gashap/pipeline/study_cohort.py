"""Loading a study's cohort. It is separate from `stages.cohort`, so that those jobs import no reader."""

from pathlib import Path

from gashap.cohort.assembly import build_cohort
from gashap.cohort.cohort import Cohort
from gashap.cohort.readers.demo import read_demo
from gashap.cohort.readers.detection import read_listing
from gashap.config.settings import Settings
from gashap.pipeline.layout import SPLIT_FILE, DerivativesLayout
from gashap.pipeline.stages.cohort import read_split


def load_study_cohort(settings: Settings, check_images: bool = True) -> Cohort:
    """Read `settings.cohort`, select its scans, and extend the split stored in `settings.outdir`, in memory.

    Parameters
    ----------
    check_images
        Whether to read every image's header and search for duplicates. It does not affect the selection.

    Raises
    ------
    GashapError
        If the cohort cannot be read at all. Other problems are collected in `Cohort.all_problems`.
    """
    output_directory = Path(settings.outdir).expanduser()
    if settings.cohort == "demo":
        listing = read_demo(settings, DerivativesLayout(output_directory).demo)
    else:
        listing = read_listing(Path(settings.cohort).expanduser(), settings)
    split_path = output_directory / SPLIT_FILE
    stored_split = read_split(split_path) if split_path.exists() else None
    return build_cohort(listing, settings, stored_split, check_images)
