"""Subsample searches on retrained networks."""

from gashap.io.storage import write_json
from gashap.pipeline.in_memory_study import search_retrained_networks
from gashap.pipeline.stored_study import StoredStudy


def write_retrained_searches(study: StoredStudy, number: int) -> None:
    """Write the searches on the further set of networks `number`, which is then discarded."""
    write_json(
        study.layout.get_retraining_path(number), {"searches": search_retrained_networks(study, number)}
    )
