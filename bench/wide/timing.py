"""Timing the contenders in turns."""

import contextlib
import itertools
import math
import random
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from .binding import tn
from .case import Case, Op
from .contenders import bind_tenon, duplicate, peers

COPIES, ROUNDS, TURN_SECONDS = 4, 5, 0.006


def wait_for_idle_pools() -> None:
    """Returns once this thread alone runs, so that no library's spinning workers slow another."""
    deadline = time.perf_counter() + 0.2
    while torch.get_num_threads() > 1 and time.perf_counter() < deadline:
        with contextlib.suppress(OSError):  # a thread has just ended
            if (
                sum(") R " in stat.read_text() for stat in Path("/proc/self/task").glob("*/stat"))
                == 1
            ):
                return


def turn(calls: Iterator[Op]) -> float:
    """Seconds per call, after one that warms up. A long call counts at once."""
    wait_for_idle_pools()
    start = time.perf_counter()
    next(calls)()
    first = time.perf_counter() - start
    batch = list(
        itertools.islice(calls, math.ceil(TURN_SECONDS / first) if first < 2 * TURN_SECONDS else 0)
    )
    start = time.perf_counter()
    for call in batch:
        call()
    return (time.perf_counter() - start) / len(batch) if batch else first


def scoped(call: Op) -> None:
    scope = tn.scope_begin()
    call()
    tn.scope_end(scope)


def measure(case: Case, seed: Tensor | None) -> dict[str, float]:
    """Each contender's best turn. A peer far behind the fastest peer drops out early."""
    large = sum(x.nbytes for x in case.operands if not x.is_sparse_csr) > 2**25
    copies = [case.operands] + [
        [duplicate(x) for x in case.operands] for _ in range(1 if large else COPIES - 1)
    ]
    calls = {
        name: itertools.cycle([bind(xs) for xs in copies])
        for name, bind in peers(case, seed).items()
    }
    calls["tenon"] = itertools.cycle([partial(scoped, bind_tenon(case, seed, xs)) for xs in copies])
    best = dict.fromkeys(calls, math.inf)
    for done in range(ROUNDS):
        fastest = min(seconds for name, seconds in best.items() if name != "tenon")
        for name in random.sample(list(calls), len(calls)):
            if name == "tenon" or best[name] <= fastest * (10 if done < 2 else 2):
                best[name] = min(best[name], turn(calls[name]))
    return best
