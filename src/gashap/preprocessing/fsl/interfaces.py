"""nipype's interfaces to FSL, run with the checks that nipype omits."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import nibabel as nib

from gashap.io.images import UnusableScanError, Volume, read_volume
from gashap.preprocessing.fsl.installation import FslError, get_fsl_search_path

# nipype reads both on import. Without the first, it queries a server for its latest version.
os.environ["NIPYPE_NO_ET"] = "1"
os.environ.setdefault("FSLOUTPUTTYPE", "NIFTI")

from nipype.interfaces.fsl import BET, FAST, FLIRT, FNIRT, FSLCommand, Reorient2Std, RobustFOV

__all__ = ["BET", "FAST", "FLIRT", "Reorient2Std", "RobustFOV"]


class RelativePathFNIRT(FNIRT):
    """FNIRT with relative output paths. nipype makes them absolute, and passes them to a shell unquoted."""

    def _format_arg(self, name: str, spec: Any, value: Any) -> Any:
        return FSLCommand._format_arg(self, name, spec, value)


def write_input_image(volume: Volume, filename: str) -> None:
    """Write `volume` as a temporary NIfTI input for FSL, with equal qform and sform."""
    image = nib.Nifti1Image(volume.voxels, volume.affine)
    image.set_qform(volume.affine, "scanner")
    image.set_sform(volume.affine, "scanner")
    image.header.set_xyzt_units("mm")
    image.to_filename(filename)


def run_interface(interface: Any, output_images: Sequence[str], **inputs: Any) -> list[Volume]:
    """Run an FSL program in the working directory, and read the images that it writes.

    nipype ignores exit statuses, and `bet` returns 0 after a crash, so both status and images are checked.

    Parameters
    ----------
    interface
        The nipype interface class, which receives `inputs`.
    output_images
        The filenames to pass to `read_volume`.

    Raises
    ------
    FslError
        If the exit status is not 0, or an output image is unusable.
    """
    program = interface(
        output_type="NIFTI", environ={"PATH": get_fsl_search_path()}, terminal_output="allatonce", **inputs
    )
    runtime = program.run(ignore_exception=True).runtime
    if getattr(runtime, "returncode", None):
        cause = f"exit status {runtime.returncode}"
    else:
        try:
            return [read_volume(Path(filename)) for filename in output_images]
        except UnusableScanError as error:
            cause = f"in its output, {error}"
    stderr_tail = getattr(runtime, "stderr", "").strip()[-1000:]
    raise FslError(f"FSL's {program.cmd} failed ({cause}). {stderr_tail}".strip())
