"""How many threads a call may use."""

import functools
import os
import sys
from typing import Any

from . import _native


@functools.cache
def _cores() -> int:
    return _native.cores()


@functools.cache
def _openmp() -> list[Any]:
    import threadpoolctl

    return list(threadpoolctl.ThreadpoolController().select(user_api="openmp").lib_controllers)


def count(n_jobs: int | None = None) -> int:
    """`n_jobs` as joblib reads it or, without it, the lowest limit that the surroundings set.

    Those are OMP_NUM_THREADS, which joblib sets in its workers; `joblib.parallel_config`; and `threadpool_limits`.
    """
    if n_jobs == 0:
        raise ValueError("n_jobs cannot be 0; use None or -1 for every core")
    if n_jobs is not None:
        return int(n_jobs) if n_jobs > 0 else max(1, _cores() + 1 + int(n_jobs))
    asked = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    limits = [int(asked) if asked.isdecimal() and int(asked) > 0 else _cores()]
    if "joblib" in sys.modules and (configured := sys.modules["joblib"].parallel.get_active_backend()[1]):
        limits.append(count(configured))
    if "sklearn" in sys.modules:
        limits += [library.num_threads for library in _openmp()]
    return min(limits)
