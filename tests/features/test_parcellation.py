import numpy as np
import pytest
from scipy import ndimage

from gashap.features.parcellation import build_parcellation
from gashap.spatial.atlas import load_builtin_atlas, load_harvard_oxford
from gashap.spatial.grid import GRID_SHAPE
from gashap.spatial.template import load_brain_mask

ATLAS = load_builtin_atlas("whole-brain")


@pytest.fixture(name="parcellation", scope="module")
def build_whole_brain_parcellation():
    return build_parcellation(ATLAS)


def test_parcellation_matches_scipy_means_and_conserves_sums(parcellation):
    rng = np.random.default_rng(0)
    image = rng.random((*GRID_SHAPE, 2))
    means = parcellation.compute_means(image)
    for level in parcellation.levels:
        parcel_labels = np.unique(level[level > 0])
        np.testing.assert_allclose(
            means[parcel_labels - 1, 1], ndimage.mean(image[..., 1], level, parcel_labels)
        )
    sums = rng.normal(size=len(parcellation.roots))
    by_region = ndimage.sum_labels(parcellation.distribute_sums(sums), ATLAS.labels, ATLAS.ids)
    np.testing.assert_allclose(by_region, np.bincount(parcellation.roots, sums))


def test_homologues_have_equal_names_and_mirrored_centroids(parcellation):
    homologues, indices = parcellation.homologues, np.arange(len(parcellation.roots))
    assert (homologues[homologues] == indices).all()
    for index, name in enumerate(ATLAS.names):
        assert ATLAS.names[homologues[index]].split()[1:] == name.split()[1:]
    assert np.mean(homologues != indices) > 0.9
    centroids = parcellation.compute_means(np.moveaxis(np.indices(GRID_SHAPE), 0, -1))
    distances = np.linalg.norm(centroids[homologues] - ([90, 0, 0] + centroids * [-1, 1, 1]), axis=1)
    assert distances[len(ATLAS) :].max() < 5  # voxels


def test_build_parcellation_keeps_atlas_regions_and_covers_unlabeled_brain():
    atlas, brain_mask = load_harvard_oxford(), load_brain_mask()
    parcels, is_labeled = build_parcellation(atlas).levels[0], brain_mask & (atlas.labels > 0)
    np.testing.assert_array_equal(parcels[is_labeled], atlas.labels[is_labeled])
    assert np.mean(parcels[brain_mask] > 0) > 0.9 > np.mean(is_labeled[brain_mask])
