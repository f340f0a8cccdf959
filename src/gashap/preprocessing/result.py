"""The in-memory result of preprocessing one scan, and its QC record."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL.Image import Image

if TYPE_CHECKING:  # the module imports Numba
    from gashap.preprocessing.morphometry import Morphometry

MEASURE_DECIMALS = 4


@dataclass(frozen=True)
class PreprocessedScan:
    """The outputs of preprocessing one scan.

    Attributes
    ----------
    qc_record
        The result of `build_qc_record`.
    image
        The registered, skull-stripped image (x, y, z), with white matter at 1. If the scan has no valid
        normalization, the values are only resampled. None with features=precomputed.
    scan_to_mni
        The affine matrix (4, 4) from scan mm to MNI mm, both RAS. None with features=precomputed.
    morphometry
        The warp and the tissue maps, with features=morphometry. None if they could not be computed.
    feature_map
        The network input, unless that is `image`: the channels (x, y, z, 4) of `morphometry`, or the
        precomputed map (x, y, z).
    """

    qc_record: dict[str, Any]
    qc_picture: Image
    image: np.ndarray | None = None
    scan_to_mni: np.ndarray | None = None
    morphometry: "Morphometry | None" = None
    feature_map: np.ndarray | None = None


def hash_image(image: np.ndarray, maps: Sequence[np.ndarray] = ()) -> str:
    """Return the SHA-256 of the voxels of `image`, followed by the digest of all `maps` if there are any.

    Stored studies recognize their scans by this value, so its definition must not change.
    """
    digest = hashlib.sha256(image.tobytes())
    if maps:
        maps_digest = hashlib.sha256()
        for values in maps:
            maps_digest.update(values.tobytes())
        digest.update(maps_digest.digest())
    return digest.hexdigest()


def build_qc_record(
    exclusion_reason: str, preprocessor: str, image_sha256: str | None, measures: Mapping[str, float]
) -> dict[str, Any]:
    """Build a JSON-serializable QC record.

    Parameters
    ----------
    exclusion_reason
        Empty if the scan passes QC.
    image_sha256
        The result of `hash_image`. If it is None, the exclusion cannot be overruled.

    Returns
    -------
    `status` ("ok" or "excluded"), `reason`, `preprocessor`, `image_sha256` and the rounded `measures`.
    """
    return {
        "status": "excluded" if exclusion_reason else "ok",
        "reason": exclusion_reason,
        "preprocessor": preprocessor,
        "image_sha256": image_sha256,
        **{name: round(value, MEASURE_DECIMALS) for name, value in measures.items()},
    }
