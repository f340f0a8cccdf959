"""Measuring time and peak memory."""

import multiprocessing
import os
import resource
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from typing import Any, NamedTuple
from unittest import mock

import psutil


class Measurement(NamedTuple):
    seconds: float
    value: Any = None
    peak_mb: float = 0
    cpu_seconds: float = 0


def time_call(work):
    wall, cpu = time.perf_counter(), time.process_time()
    value = work()
    return Measurement(time.perf_counter() - wall, value, cpu_seconds=time.process_time() - cpu)


def _add_peak_memory(work, *arguments):
    return work(*arguments)._replace(peak_mb=resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)


def measure_in_process(work, *arguments, environment=()):
    """What `work` measures in a new process, with that process's peak memory."""
    with (
        mock.patch.dict(os.environ, environment),
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
    ):
        return pool.submit(_add_peak_memory, work, *arguments).result()


def time_command(command, log, **options):
    """A command as a whole. The memory is that of all its processes together, sampled ten times a second."""
    started, cpu, peak = time.perf_counter(), _get_children_cpu_seconds(), 0
    with log.open("a") as output:
        process = psutil.Popen(command, stdout=output, stderr=subprocess.STDOUT, **options)
        while process.poll() is None:
            with suppress(psutil.Error):
                processes = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in processes))
            with suppress(psutil.TimeoutExpired):
                process.wait(0.1)
    if process.returncode:
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{log.read_text()[-3000:]}")
    return Measurement(time.perf_counter() - started, None, peak / 2**20, _get_children_cpu_seconds() - cpu)


def _get_children_cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
