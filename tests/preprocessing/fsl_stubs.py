"""Stub FSL programs whose outputs encode a known affine matrix."""

import nibabel as nib
import numpy as np
from nibabel.affines import from_matvec
from preprocessing.phantoms import build_pose_matrix, make_darkened_head, make_posed_volume, write_volume

from gashap.io.images import Volume
from gashap.preprocessing.fsl import installation
from gashap.spatial.grid import GRID_SHAPE
from gashap.spatial.template import GRID_AFFINE, load_template

POSE = build_pose_matrix(-10, 3, 5, shift=(4, 15, -20))
SCAN = make_posed_volume(make_darkened_head("Left Hippocampus"), POSE)
CROPPED_SLICE_COUNT = 7


def build_flirt_coordinate_matrix(affine, shape):
    """Map world mm to FLIRT's coordinates: indices times voxel size, with x reversed if stored like RAS."""
    flip = from_matvec(np.diag([-1, 1, 1]), [shape[0] - 1, 0, 0]) if np.linalg.det(affine) > 0 else np.eye(4)
    return np.diag([*nib.affines.voxel_sizes(affine), 1]) @ flip @ np.linalg.inv(affine)


class FslStubs:
    """An FSLDIR of shell scripts that log their arguments and write the correct outputs for SCAN."""

    def __init__(self, directory):
        self.directory = directory
        for relative_path in ("bin", "etc", "data/standard"):
            (directory / relative_path).mkdir(parents=True)
        (directory / "etc/fslversion").write_text("6.0.9:abcdef\n")
        las_affine = GRID_AFFINE @ from_matvec(np.diag([-1, 1, 1]), [GRID_SHAPE[0] - 1, 0, 0])
        write_volume(Volume(load_template()[::-1], las_affine), directory / installation.FSL_TEMPLATE)
        cropped = nib.Nifti1Image(SCAN.voxels, SCAN.affine).slicer[:, :, CROPPED_SLICE_COUNT:]
        cropped.to_filename(directory / "cropped.nii")
        # One matrix serves both templates: FLIRT's coordinates do not depend on the stored order.
        to_reference = build_flirt_coordinate_matrix(las_affine, GRID_SHAPE) @ np.linalg.inv(POSE)
        np.savetxt(
            directory / "correct.mat",
            to_reference @ np.linalg.inv(build_flirt_coordinate_matrix(cropped.affine, cropped.shape)),
        )
        np.savetxt(directory / "incorrect.mat", build_pose_matrix(40))

        requirements = installation.AFFINE_REQUIREMENTS
        for name in requirements.binaries + requirements.scripts + requirements.system_programs:
            self.write_script(name, "exit 1")
        self.write_script("fslreorient2std", 'cp "$1" "$2"')
        self.write_script(
            "robustfov", 'cp "$FSLDIR/cropped.nii" "$(get_option -r)"; touch "$(get_option -m)"'
        )
        self.write_script("bet", 'cp "$1" "$2"')
        self.set_flirt_matrices(brain_matrix="correct.mat", head_matrix="correct.mat")

    def write_script(self, name, body):
        path = self.directory / "bin" / name
        path.write_text(
            "#!/bin/sh\n"
            '[ $# = 0 ] && exit 1; all="$*"\n'
            f'echo "{name} $all" >> "$FSLDIR/calls"\n'
            "get_option() { key=$1; set -- $all; "
            'while [ "$1" != "$key" ]; do shift; done; echo "$2"; }\n'
            f"{body}\n"
        )
        path.chmod(0o755)

    def set_flirt_matrices(self, brain_matrix, head_matrix):
        self.write_script(
            "flirt",
            'case "$(get_option -in)" in '
            f"brain*) matrix={brain_matrix};; *) matrix={head_matrix};; esac\n"
            'cp "$FSLDIR/$matrix" "$(get_option -omat)"; cp "$(get_option -in)" "$(get_option -out)"',
        )

    def read_calls(self):
        return [line.split() for line in (self.directory / "calls").read_text().splitlines()]
