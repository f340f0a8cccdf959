"""Detecting one file under two IDs, without reading every image."""

import hashlib
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import Path

from gashap.cohort.listing import Scan
from gashap.io.images import UnusableScanError, read_volume

SAMPLE_BYTES = 2**16


def find_identical_files(scans: Sequence[Scan]) -> list[list[Scan]]:
    """Return each set of scans whose files have equal bytes, or that name the same DICOM directory.

    Only files of equal size are sampled, and only files with equal samples are read in full.
    """
    candidate_sets = [[scan for scan in scans if _get_voxel_path(scan).is_file()]]
    for get_key in (_get_file_size, _hash_sample, _hash_file):
        candidate_sets = [
            collision for candidates in candidate_sets for collision in _find_collisions(candidates, get_key)
        ]
    directory_scans = (scan for scan in scans if scan.path.is_dir())
    directory_sets = _find_collisions(directory_scans, lambda scan: scan.path.resolve())
    # Two blank or corrupt files are excluded by QC, and need not stop the run.
    return [candidates for candidates in candidate_sets if _is_readable(candidates[0])] + directory_sets


def _find_collisions(scans: Iterable[Scan], get_key: Callable[[Scan], Hashable]) -> list[list[Scan]]:
    """Return each set of two or more scans with the same key."""
    scans_by_key: dict[Hashable, list[Scan]] = {}
    for scan in scans:
        scans_by_key.setdefault(get_key(scan), []).append(scan)
    return [collision for collision in scans_by_key.values() if len(collision) > 1]


def _get_voxel_path(scan: Scan) -> Path:
    """Return the .img file of an Analyze pair, because different scans often have equal .hdr files."""
    return scan.path.with_name(scan.path.name.replace(".hdr", ".img").replace(".HDR", ".IMG"))


def _get_file_size(scan: Scan) -> int:
    return _get_voxel_path(scan).stat().st_size


def _hash_sample(scan: Scan) -> bytes:
    with _get_voxel_path(scan).open("rb") as file:
        file.seek(_get_file_size(scan) // 2)
        return hashlib.sha256(file.read(SAMPLE_BYTES)).digest()


def _hash_file(scan: Scan) -> bytes:
    with _get_voxel_path(scan).open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _is_readable(scan: Scan) -> bool:
    try:
        read_volume(scan.path, scan.orientation)
    except UnusableScanError:
        return False
    return True
