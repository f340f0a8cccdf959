"""What every workflow job shares: its log, its threads, its errors and its journal."""

import gc
import logging
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gashap.config.fields import import_settings
from gashap.config.settings import Settings
from gashap.errors import GashapError
from gashap.io.storage import publish_hooks
from gashap.pipeline.journal import Journal, parse_log_path
from gashap.utils.cores import limit_threads


@contextmanager
def run_job(snakemake: Any) -> Iterator[str]:
    """Run a script's body. Import the stage inside the block, so that its libraries see the thread limit.

    Messages of the `gashap` logger go to the rule's log and to the terminal. Yields the job's fingerprint,
    a digest of its settings, code and inputs.
    """
    limit_threads(snakemake.threads)
    gc.set_threshold(100_000)  # a short job need not traverse its imports repeatedly
    logger = logging.getLogger("gashap")
    logger.setLevel(logging.INFO)
    logger.propagate = False
    log_file = logging.FileHandler(snakemake.log[0], mode="w", encoding="utf-8")
    for handler in (log_file, logging.StreamHandler()):
        handler.setFormatter(logging.Formatter(f"%(asctime)s {snakemake.rule}: %(message)s", "%H:%M:%S"))
        logger.addHandler(handler)
    try:
        journal = Journal(*parse_log_path(snakemake.log[0]), snakemake.params.stage)
        publish_hooks.append(journal.claim_file)
        yield journal.fingerprint
    except (GashapError, OSError) as error:
        logger.error("Error: %s", error)
        sys.exit(1)
    except Exception:
        logger.error(traceback.format_exc())
        sys.exit(1)
    gc.freeze()  # nor need they be traversed at exit


def get_job_root(snakemake: Any) -> Path:
    """The output directory of the job's study."""
    return parse_log_path(snakemake.log[0])[0]


def get_job_settings(snakemake: Any) -> Settings:
    """The settings that the job's rule declares. Reading any other raises an AttributeError."""
    values = dict(snakemake.params.stage["settings"])
    # `memory_mb` changes no result, so it is the resource `cache_mb`, which the manifest does not record.
    if (cache_mb := snakemake.resources.get("cache_mb")) is not None:
        values["memory_mb"] = cache_mb
    return import_settings(Settings, values, is_partial=True)
