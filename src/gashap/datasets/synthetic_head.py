"""One synthetic T1 head."""

from collections.abc import Mapping

import nibabel as nib
import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from gashap.datasets.atlas_labels import (
    build_template_labels,
    load_simulation_atlas,
    remove_sulcal_fluid,
)
from gashap.datasets.label_changes import LabelChange, simulate_label_changes
from gashap.io.images import Volume
from gashap.spatial.grid import GRID_SHAPE
from gashap.spatial.template import GRID_AFFINE, load_brain_mask, load_template

WARP_STD_VOXELS = 0.5
WARP_KNOT_COUNT = 9
LOG_BIAS_STD = 0.06
BIAS_KNOT_COUNT = 3
NOISE_FRACTION = 0.03  # of the brain's median intensity
MAX_ROTATION_DEGREES = 12
MAX_TRANSLATION_MM = 15
SCALE_RANGE = (0.86, 0.98)  # real heads are smaller than the template


def generate_synthetic_head(
    rng: np.random.Generator,
    darkening: Mapping[str, float] | None = None,
    randomize_pose: bool = True,
    shrinkage: Mapping[str, float] | None = None,
) -> nib.Nifti1Image:
    """Generate an int16 T1 scan: the template with a random deformation, bias field and noise.

    Parameters
    ----------
    darkening, shrinkage
        The fraction of its intensity, and of its volume, that each named region of the atlas loses.
    randomize_pose
        Whether the affine also gets a random scale, rotation and translation. If not, it is `GRID_AFFINE`.
    """
    voxels = load_template().copy()
    atlas = load_simulation_atlas()
    for name, fraction in (darkening or {}).items():
        voxels[atlas.labels == atlas.get_region_id(name)] *= 1 - fraction
    volume_losses = {atlas.get_region_id(name): loss for name, loss in (shrinkage or {}).items() if loss}
    if volume_losses:
        labels = remove_sulcal_fluid(build_template_labels(), Volume(load_template(), GRID_AFFINE))
        # Only sulcal CSF compensates for the loss, so that the ventricles do not differ between the groups.
        changes = [LabelChange(label, "volume", -loss) for label, loss in volume_losses.items()]
        voxels = simulate_label_changes(Volume(voxels, GRID_AFFINE), labels, [], changes).volume.voxels

    positions = np.indices(GRID_SHAPE, dtype=np.float32)
    positions += WARP_STD_VOXELS * np.stack([generate_smooth_field(rng, WARP_KNOT_COUNT) for _ in range(3)])
    affine = GRID_AFFINE.copy()
    if randomize_pose:
        rotation = Rotation.from_euler("xyz", rng.uniform(-1, 1, 3) * MAX_ROTATION_DEGREES, degrees=True)
        rigid_transform = nib.affines.from_matvec(
            rotation.as_matrix(), rng.uniform(-1, 1, 3) * MAX_TRANSLATION_MM
        )
        affine = rigid_transform @ np.diag([*rng.uniform(*SCALE_RANGE, 3), 1]) @ affine
    voxels = ndimage.map_coordinates(voxels, positions, order=1, mode="nearest")
    voxels *= np.exp(LOG_BIAS_STD * generate_smooth_field(rng, BIAS_KNOT_COUNT))
    noise = (
        NOISE_FRACTION * np.median(voxels[load_brain_mask()]) * rng.standard_normal(GRID_SHAPE, np.float32)
    )
    image = nib.Nifti1Image(np.abs(voxels + noise).astype(np.int16), affine)
    image.header.set_xyzt_units("mm")
    image.header["descrip"] = "synthetic"
    return image


def generate_smooth_field(rng: np.random.Generator, knot_count: int) -> np.ndarray:
    """Generate a unit-variance random field on the grid, from `knot_count` Gaussian bases per axis."""
    field = rng.standard_normal((knot_count,) * 3)
    for size in GRID_SHAPE:
        distances = np.linspace(0, knot_count - 1, size)[:, None] - np.arange(knot_count)
        basis = np.exp(-(distances**2))
        field = np.tensordot(field, basis / np.linalg.norm(basis, axis=1, keepdims=True), (0, 1))
    return field.astype(np.float32)
