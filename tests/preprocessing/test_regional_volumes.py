import numpy as np
import pytest
from scipy import ndimage

from gashap.preprocessing.regional_volumes import RegionalVolumes
from gashap.spatial.atlas import load_harvard_oxford
from gashap.spatial.grid import GRID_SHAPE, VOXEL_ML
from gashap.spatial.template import load_brain_mask
from gashap.spatial.zones import get_deep_white_matter_mask


def test_regional_volumes_detects_fluid_regions_under_any_ids():
    atlas = load_harvard_oxford()
    new_ids = np.r_[0, 1000 + np.random.default_rng(0).permutation(len(atlas))]
    labels = np.where(get_deep_white_matter_mask(), 7, new_ids[atlas.labels])
    is_fluid = RegionalVolumes(labels, [*new_ids[1:], 7]).is_fluid
    names = np.array([*atlas.names, "White matter"])
    assert list(names[is_fluid]) == ["Left Lateral Ventricle", "Right Lateral Ventricle"]


def test_compute_volumes_matches_scipy_in_id_order():
    atlas = load_harvard_oxford()
    grey, white, fluid = np.random.default_rng(0).random((3, *GRID_SHAPE), np.float32) * load_brain_mask()
    ventricle_id, absent_id = atlas.get_region_id("Left Lateral Ventricle"), 500
    ids = [108, ventricle_id, absent_id, 3, 104]
    expected = [
        VOXEL_ML
        * ndimage.sum_labels({ventricle_id: fluid, 104: grey + white}.get(label, grey), atlas.labels, label)
        for label in ids
    ]
    volumes = RegionalVolumes(atlas.labels, ids).compute_volumes(grey, white, fluid)
    np.testing.assert_allclose(volumes, expected, rtol=1e-5)


def test_regional_volumes_rejects_arrays_on_another_grid():
    other_grid = np.ones((182, 218, 182), np.uint8)
    with pytest.raises(ValueError, match="labels has shape"):
        RegionalVolumes(other_grid, [1])
    with pytest.raises(ValueError, match="modulated has shape"):
        RegionalVolumes(load_harvard_oxford().labels, [1]).integrate_map(other_grid)
