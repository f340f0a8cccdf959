"""The subtypes of the cases."""

from typing import Any

import pandas as pd

from gashap.evaluation.subtypes import cluster_cases, search_subtype
from gashap.io.storage import write_json
from gashap.io.tables import write_table
from gashap.pipeline.stages.search import build_selection_problem
from gashap.pipeline.stored_study import StoredStudy
from gashap.pipeline.study import Study
from gashap.selection.problem import SelectionProblem
from gashap.spatial.template import write_grid_image
from gashap.utils.random_state import create_rng


def find_subtypes(study: Study, problem: SelectionProblem, count: int) -> tuple[dict[str, Any], pd.DataFrame]:
    """Cluster the cases into `count` subtypes, and return the contents of subtypes.json and members.tsv."""
    settings, records = study.settings, []
    subtypes, silhouette = cluster_cases(
        problem, study.get_heatmap_summary().region_sums, count, settings.seed
    )
    population = study.get_initial_population(next(iter(settings.chromosomes.get_experiments())))
    for number in range(1, subtypes.max() + 1):
        rng = create_rng(settings.seed, f"subtype-{number}")
        record = search_subtype(problem, subtypes == number, population, settings.search, rng)
        records.append({"subtype": number, **record})
    members = problem.scans[["scan", "subject"]].assign(subtype=subtypes)[subtypes > 0]
    return {"silhouette": silhouette, "subtypes": records}, members


def write_subtypes(study: StoredStudy) -> None:
    """Write the results of `find_subtypes`, and each subtype's mask."""
    record, members = find_subtypes(study, build_selection_problem(study), study.settings.evaluation.subtypes)
    for subtype in record["subtypes"]:
        mask = study.masks.build_grid_mask(study.masks.import_genes(subtype["genes"]))
        write_grid_image(study.layout.get_subtype_mask_path(subtype["subtype"]), mask)
    write_table(study.layout.subtype_members, members)
    write_json(study.layout.subtypes, record)
