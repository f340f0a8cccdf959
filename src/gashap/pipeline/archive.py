"""The `superseded` directory, which keeps what a later run replaces."""

import shutil
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

from gashap.io.hashing import hash_file, hash_value
from gashap.io.storage import write_atomically

ARCHIVE_DIRECTORY = "superseded"
EDITED_DIRECTORY = f"{ARCHIVE_DIRECTORY}/edited"


def archive_files(root: Path, marker: str, other_files: Iterable[str]) -> Path:
    """Copy the existing files of one result into a directory of their own, and return it.

    Parameters
    ----------
    marker
        The file that completes the result, relative to `root`. Its mtime and the files' digest name the
        directory, so a result that is archived again, as after a kill, is not duplicated.
    other_files
        The result's other files, relative to `root`.
    """
    source = root / marker
    names = [name for name in dict.fromkeys([*other_files, marker]) if (root / name).is_file()]
    digest = hash_value([hash_file(root / name) for name in names])[:8]
    timestamp = datetime.fromtimestamp(source.stat().st_mtime).strftime("%Y-%m-%dT%H%M%S")
    archive = root / ARCHIVE_DIRECTORY
    directory = next(archive.glob(f"*_{digest}"), archive / f"{timestamp}_{digest}")
    for name in names:
        if not (directory / name).exists():
            with write_atomically(directory / name) as temporary_path:
                shutil.copy2(root / name, temporary_path)
    return directory


def archive_edited_file(root: Path, relative_path: str, digest: str) -> Path:
    """Move an output that was changed after gashap wrote it, and return its new path."""
    target = root / EDITED_DIRECTORY / digest[:8] / relative_path
    target.parent.mkdir(parents=True, exist_ok=True)
    return (root / relative_path).replace(target)
