import os
import time

from gashap.io import hashing
from gashap.io.hashing import HashCache, hash_file


def test_hash_cache_rehashes_only_modified_file(tmp_path, monkeypatch):
    path, hashed_paths = tmp_path / "scan.nii", []
    monkeypatch.setattr(hashing, "hash_file", lambda name: hashed_paths.append(name) or hash_file(name))
    path.write_text("first")
    previous_cache = HashCache({})
    digest = previous_cache.get_digest(str(path), is_final=True)
    cache = HashCache(previous_cache.export_entries([]))
    assert (cache.get_digest(str(path)), len(hashed_paths)) == (digest, 1)

    status = path.stat()
    time.sleep(0.02)  # the kernel's clock ticks every few milliseconds
    path.write_text("other")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert cache.get_digest(str(path)) == hash_file(path) != digest


def test_directory_digest_ignores_hidden_files(tmp_path):
    (tmp_path / "series").mkdir()
    (tmp_path / "series/1.dcm").write_text("first")
    digest = HashCache({}).get_digest(str(tmp_path))
    (tmp_path / ".DS_Store").write_text("view")
    assert HashCache({}).get_digest(str(tmp_path)) == digest
    (tmp_path / "series/1.dcm").write_text("other")
    assert HashCache({}).get_digest(str(tmp_path)) != digest
