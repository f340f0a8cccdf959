"""SHA-256 digests of values and of files."""

import hashlib
import json
import os
import stat
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from gashap.io.storage import PathLike

# Some file systems round timestamps to 2 s, so a second write within that interval may not change them.
TIMESTAMP_RESOLUTION_NS = 2 * 10**9


def hash_value(value: Any) -> str:
    """Return the hex digest of a JSON-serialisable `value`, independent of the order of mapping keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def hash_file(path: PathLike) -> str:
    """Return the hex digest of the content of the file at `path`."""
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class HashCache:
    """Content digests that are recomputed only when a file's size, mtime, ctime or inode changes.

    `cp -p` and rsync preserve the mtime, but no program can preserve the ctime.

    Parameters
    ----------
    entries
        For each absolute path, its stat signature and its digest, as returned by `export_entries`.
    """

    def __init__(self, entries: dict[str, list[str]]) -> None:
        self._entries = entries
        self._queried_paths: set[str] = set()

    def get_digest(self, path: str, is_final: bool = False) -> str | None:
        """Return the digest of a file or of all files below a directory, or None if `path` does not exist.

        With `is_final`, the caller asserts that no process is still writing the file.
        """
        try:
            statuses = _stat_files(path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        self._queried_paths.add(path)
        fields = [
            (name, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)
            for name, status in statuses.items()
        ]
        signature = hashlib.sha256(ascii(fields).encode()).hexdigest()[:32]
        if (entry := self._entries.get(path)) and entry[0] == signature:
            return entry[1]
        max_stable_ctime_ns = time.time_ns() - TIMESTAMP_RESOLUTION_NS
        digests = {os.path.relpath(name, path): hash_file(name) for name in statuses}
        digest = digests.get(".") or hash_value(digests)
        if is_final or all(status.st_ctime_ns < max_stable_ctime_ns for status in statuses.values()):
            self._entries[path] = [signature, digest]
        return digest

    def discard_entry(self, path: str) -> None:
        """Remove the cached digest of `path`, if there is one."""
        self._entries.pop(path, None)

    def export_entries(self, retained_paths: Iterable[str]) -> dict[str, list[str]]:
        """Return the entries of `retained_paths`, and of the paths that were queried."""
        paths = self._queried_paths.union(retained_paths)
        return {path: entry for path, entry in self._entries.items() if path in paths}


def _stat_files(path: str) -> dict[str, os.stat_result]:
    status = Path(path).stat()
    if not stat.S_ISDIR(status.st_mode):
        return {path: status}
    statuses: dict[str, os.stat_result] = {}
    with os.scandir(path) as entries:
        for entry in sorted(entries, key=lambda entry: entry.name):
            if entry.name.startswith("."):  # such as .DS_Store, which a file manager rewrites
                continue
            if entry.is_file():
                statuses[entry.path] = entry.stat()
            elif entry.is_dir():
                statuses |= _stat_files(entry.path)
    return statuses
