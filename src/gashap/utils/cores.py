"""The machine's cores, and the limit on the threads of numerical libraries."""

import os

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")


def count_usable_cores() -> int:
    """The number of cores that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def limit_threads(thread_count: int) -> None:
    """Limit the libraries that this process has not yet imported, and those of its child processes."""
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, str(min(thread_count, count_usable_cores()))))
