"""Reading a scan from an image file or a DICOM directory."""

from pathlib import Path

from gashap.io.dicom import read_dicom
from gashap.io.images import Volume, read_volume


def read_scan(source: Path, orientation: str | None = None) -> Volume:
    """Read an image file with `read_volume`, or a DICOM directory with `read_dicom`.

    Parameters
    ----------
    orientation
        Axis codes, such as "ASL", that override an image file's header. Ignored for DICOM.
    """
    return read_dicom(source) if source.is_dir() else read_volume(source, orientation)
