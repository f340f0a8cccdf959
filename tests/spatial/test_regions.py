import numpy as np
import pytest
from scipy import ndimage

from gashap.spatial.atlas import Atlas, load_harvard_oxford
from gashap.spatial.grid import GRID_SHAPE
from gashap.spatial.region_masks import RegionMasks
from gashap.spatial.template import GRID_AFFINE, load_brain_mask
from gashap.spatial.window import Window, select_window

# The paper's Tables 2 and 6.
PAPER_IDS = {
    1: "Left Angular Gyrus",
    4: "Left Cingulate Gyrus, posterior division",
    9: "Left Frontal Pole",
    11: "Left Inferior Frontal Gyrus, pars opercularis",
    13: "Left Inferior Temporal Gyrus, anterior division",
    14: "Left Inferior Temporal Gyrus, posterior division",
    20: "Left Lateral Occipital Cortex, superior division",
    29: "Left Parahippocampal Gyrus, anterior division",
    41: "Left Superior Temporal Gyrus, posterior division",
    43: "Left Supramarginal Gyrus, anterior division",
    62: "Right Inferior Temporal Gyrus, posterior division",
    63: "Right Inferior Temporal Gyrus, temporooccipital part",
    64: "Right Insular Cortex",
    65: "Right Intracalcarine Cortex",
    77: "Right Parahippocampal Gyrus, anterior division",
    86: "Right Superior Frontal Gyrus",
    89: "Right Superior Temporal Gyrus, posterior division",
    90: "Right Supracalcarine Cortex",
    91: "Right Supramarginal Gyrus, anterior division",
    96: "Right Temporal Pole",
}


@pytest.mark.parametrize(("name", "region_count"), [("harvard-oxford", 112), ("harvard-oxford-cortical", 96)])
def test_regions_have_paper_ids_and_lie_in_named_hemisphere(name, region_count):
    atlas = load_harvard_oxford(name)
    assert atlas.ids == tuple(range(1, region_count + 1)) == tuple(np.unique(atlas.labels)[1:])
    assert {atlas.get_region_id(name): name for name in PAPER_IDS.values()} == PAPER_IDS
    for id_, name in zip(atlas.ids, atlas.names, strict=True):
        x = (GRID_AFFINE @ [*np.argwhere(atlas.labels == id_).mean(axis=0), 1])[0]
        assert (x < 0) == name.startswith("Left"), name


def test_hippocampus_contains_mni_landmark():
    atlas = load_harvard_oxford()
    voxel = (np.linalg.inv(GRID_AFFINE) @ [-28, -20, -16, 1])[:3].astype(int)
    assert atlas.labels[tuple(voxel)] == atlas.get_region_id("Left Hippocampus")


def test_brain_mask_contains_ventricles():
    atlas = load_harvard_oxford()
    assert load_brain_mask()[atlas.labels == atlas.get_region_id("Right Lateral Ventricle")].all()


def test_fitted_window_contains_atlas_and_brain_and_centered_window_is_cube():
    atlas = load_harvard_oxford()
    window = select_window("fitted", atlas)
    assert window.shape == (72, 96, 80)
    for volume in (atlas.labels, load_brain_mask()):
        np.testing.assert_array_equal(window.embed_volume(window.crop_volume(volume)), volume)
    assert select_window("centred", atlas).shape == (80, 80, 80)


def test_window_extends_beyond_grid():
    labels = np.ones(GRID_SHAPE, int)
    atlas = Atlas(labels, (1,), ("all",))
    window = select_window("fitted", atlas)
    assert window.shape == (96, 112, 96)
    np.testing.assert_array_equal(
        window.embed_volume(RegionMasks(atlas, window).build_mask(np.array([2]))), labels
    )


def test_build_mask_erodes_and_dilates_adjacent_cubes():
    labels = np.zeros(GRID_SHAPE, int)
    labels[10:13, 10:13, 10:13], labels[13:16, 10:13, 10:13] = 5, 40
    masks = RegionMasks(Atlas(labels, (5, 40), ("a", "b")), Window((8, 8, 8), (16, 8, 8)))
    # A cube of 27 erodes to its center, and dilates by its six faces of 9, one of them in its neighbor.
    voxel_counts = {(0, 0): 0, (1, 0): 1, (2, 0): 27, (3, 0): 81, (1, 1): 2, (3, 2): 99, (3, 3): 144}
    assert {genes: masks.build_mask(np.array(genes)).sum() for genes in voxel_counts} == voxel_counts
    assert masks.build_mask(np.array([1, 0]))[3, 3, 3]


def test_build_mask_matches_scipy_morphology_on_whole_grid():
    atlas, rng = load_harvard_oxford(), np.random.default_rng(0)
    window = select_window("centred", atlas)
    masks = RegionMasks(atlas, window)
    operations = {1: ndimage.binary_erosion, 2: np.asarray, 3: ndimage.binary_dilation}
    for _ in range(3):
        genes = rng.integers(1, 4, 112) * (rng.random(112) < 0.1)
        genes[8] = 3  # the frontal pole, which this window truncates
        union = np.any(
            [operations[genes[region]](atlas.labels == region + 1) for region in np.flatnonzero(genes)],
            axis=0,
        )
        np.testing.assert_array_equal(masks.build_mask(genes), window.crop_volume(union))
