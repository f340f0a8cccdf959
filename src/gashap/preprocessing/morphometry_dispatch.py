"""Morphometry by either preprocessor, and the handling of a failure of FSL."""

import logging
from tempfile import gettempdir

import numpy as np

from gashap.io.images import Volume
from gashap.preprocessing.fsl.installation import FslError
from gashap.preprocessing.morphometry import Morphometry, compute_morphometry

logger = logging.getLogger(__name__)


def run_morphometry(
    scan: Volume, scan_to_mni: np.ndarray, preprocessor: str, passes_affine_qc: bool, scan_name: str
) -> tuple[Morphometry | None, str]:
    """Compute the morphometry of `scan` with the `preprocessor` "builtin" or "fsl".

    Parameters
    ----------
    scan_to_mni
        The affine matrix (4, 4) from scan mm to MNI mm.
    scan_name
        Identifies the scan in messages.

    Returns
    -------
    morphometry
        None if FSL fails on a scan that also fails QC without it.
    exclusion_reason
        Empty if the morphometry passes QC.

    Raises
    ------
    FslError
        If FSL fails on a scan that passes QC without it.
    """
    if preprocessor != "fsl":
        morphometry = compute_morphometry(scan, scan_to_mni)
        return morphometry, morphometry.quality.get_exclusion_reason()

    # Importing nipype takes as long as the built-in morphometry.
    from gashap.preprocessing.fsl.morphometry import compute_fsl_morphometry

    try:
        morphometry = compute_fsl_morphometry(scan, scan_to_mni)
    except FslError as error:
        # The built-in method's QC distinguishes an unusable scan from a system error.
        builtin_reason = compute_morphometry(scan, scan_to_mni).quality.get_exclusion_reason()
        if passes_affine_qc and not builtin_reason:
            raise FslError(
                f"{error}\n{scan_name} passes QC without FNIRT and FAST. Check FSL and the free space "
                f"in {gettempdir()}, or set preprocessor=builtin."
            ) from error
        logger.warning("%s: %s", scan_name, error)
        reasons = [builtin_reason, "FNIRT or FAST failed, so the scan has no tissue maps"]
        return None, "; ".join(filter(None, reasons))
    return morphometry, morphometry.quality.get_exclusion_reason()
