"""Random streams that depend on the seed and a name, and not on the job that draws from them."""

import zlib

import numpy as np


def create_rng(seed: int, stream_name: str) -> np.random.Generator:
    """Create a generator for `seed` that is independent of those with another `stream_name`."""
    return np.random.default_rng([seed, zlib.crc32(stream_name.encode())])
