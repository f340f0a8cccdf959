"""Divide one hemisphere's white matter among the lobes of the nearest Harvard-Oxford grey matter."""

from itertools import product

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from gashap.spatial.atlas import Atlas

# Region names start with these prefixes, after the side.
SEED_PREFIXES = {
    "Frontal": (
        "Cingulate Gyrus, anterior",
        "Frontal",
        "Inferior Frontal",
        "Juxtapositional",
        "Middle Frontal",
        "Paracingulate",
        "Precentral",
        "Subcallosal",
        "Superior Frontal",
    ),
    "Parietal": (
        "Angular",
        "Cingulate Gyrus, posterior",
        "Parietal Operculum",
        "Postcentral",
        "Precuneous",
        "Superior Parietal",
        "Supramarginal",
    ),
    "Temporal": (
        "Amygdala",
        "Heschl",
        "Hippocampus",
        "Inferior Temporal",
        "Middle Temporal",
        "Parahippocampal",
        "Planum",
        "Superior Temporal",
        "Temporal Fusiform",
        "Temporal Pole",
    ),
    "Occipital": (
        "Cuneal",
        "Intracalcarine",
        "Lateral Occipital Cortex, inferior",
        "Lingual",
        "Occipital",
        "Supracalcarine",
    ),
    "Deep": ("Accumbens", "Caudate", "Insular", "Pallidum", "Putamen", "Thalamus"),
}
# These regions span two lobes, so they are not seeds.
TWO_LOBE_PREFIXES = ("Central Opercular", "Lateral Occipital Cortex, superior", "Temporal Occipital Fusiform")


def assign_lobes(
    white_matter: np.ndarray, tissue: np.ndarray, atlas: Atlas, side: str
) -> dict[str, np.ndarray]:
    """Split the mask `white_matter` into one mask for each key of `SEED_PREFIXES`.

    Distance is geodesic within `tissue`, so that no path crosses a ventricle. A voxel without a path to
    any seed is in no mask.
    """
    _check_prefixes(atlas, side)
    seeds = [_select_regions(atlas, side, prefixes) & tissue for prefixes in SEED_PREFIXES.values()]
    graph = _build_graph(tissue)
    distances = np.full((len(seeds), *tissue.shape), np.inf)
    for distance, seed in zip(distances, seeds, strict=True):
        distance[tissue] = dijkstra(
            graph, directed=False, indices=np.flatnonzero(seed[tissue]), min_only=True
        )
    is_reachable = white_matter & np.isfinite(distances.min(axis=0))
    nearest_lobe = distances.argmin(axis=0)
    return {lobe: is_reachable & (nearest_lobe == index) for index, lobe in enumerate(SEED_PREFIXES)}


def _check_prefixes(atlas: Atlas, side: str) -> None:
    groups = [*SEED_PREFIXES.values(), TWO_LOBE_PREFIXES, ("Lateral Ventricle",)]
    for name in atlas.names:
        match_count = sum(name.removeprefix(f"{side} ").startswith(prefixes) for prefixes in groups)
        if name.startswith(side) and match_count != 1:
            raise ValueError(f"Region {name!r} matches {match_count} prefix groups; expected 1.")


def _select_regions(atlas: Atlas, side: str, prefixes: tuple[str, ...]) -> np.ndarray:
    sided_prefixes = tuple(f"{side} {prefix}" for prefix in prefixes)
    ids = [atlas.get_region_id(name) for name in atlas.names if name.startswith(sided_prefixes)]
    return np.isin(atlas.labels, ids)


def _build_graph(mask: np.ndarray) -> sparse.csr_array:
    """Build the 26-neighbour graph of the voxels of `mask`, in C order, with each edge stored once."""
    node_count = np.count_nonzero(mask)
    nodes = np.full(mask.shape, -1, np.int32)
    nodes[mask] = np.arange(node_count)
    padded_nodes, coordinates = np.pad(nodes, 1, constant_values=-1), np.argwhere(mask) + 1
    sources, targets, weights = [], [], []
    for offset in product((-1, 0, 1), repeat=3):
        if offset > (0, 0, 0):
            neighbors = padded_nodes[tuple((coordinates + offset).T)]
            sources.append(nodes[mask][neighbors >= 0])
            targets.append(neighbors[neighbors >= 0])
            # Integer weights make ties exact, and so independent of the order of summation.
            weights.append(np.full(len(targets[-1]), np.rint(1000 * np.linalg.norm(offset))))
    edges = (np.concatenate(sources), np.concatenate(targets))
    return sparse.csr_array((np.concatenate(weights), edges), shape=(node_count, node_count))
