"""The command line: python -m bench.wide LIBRARY [OPTION...]"""

import argparse
import ctypes
import importlib
import os
import random
import sys
from pathlib import Path

from . import __doc__ as DESCRIPTION


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "bench.wide", description=DESCRIPTION, formatter_class=argparse.RawTextHelpFormatter
    )
    add = parser.add_argument
    add("library", type=Path, help="libtenon.so")
    add("--seed", type=int, default=random.randrange(10**6))
    add("--threads", type=int, default=1)
    add("--only", default="", help="a regular expression over case names, such as 'sort|conv/3$'")
    add("--group", default="", help="a regular expression over groups of families, such as core")
    add("--draws", type=int, default=40, help="cases in each family")
    add("--check", action="store_true", help="check the results, and time nothing")
    add("--mean", type=float, default=0, help="fail if a group's geometric mean is lower")
    add("--floor", type=float, default=0, help="fail if a group's tenth percentile is lower")
    return parser.parse_args()


def prepare_process(threads: int) -> None:
    """Sets what the peers read as they load."""
    os.environ.pop("OPENBLAS_CORETYPE", None)
    os.environ.pop("OPENBLAS_L2_SIZE", None)
    os.environ.update(ORT_DISABLE_TELEMETRY="1", JAX_PLATFORMS="cpu")
    os.environ.update({f"{pool}_NUM_THREADS": str(threads) for pool in ("OMP", "MKL", "OPENBLAS")})
    # Idle workers spin for about a millisecond, and then sleep.
    os.environ.update(KMP_BLOCKTIME="1", GOMP_SPINCOUNT="100000", OPENBLAS_THREAD_TIMEOUT="22")
    # Tenon caches freed memory. Have malloc keep it too, so that page faults do not decide.
    M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4
    ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, -1)
    ctypes.CDLL(None).mallopt(M_MMAP_MAX, 0)


if __name__ == "__main__":
    options = parse_options()
    prepare_process(options.threads)
    sys.exit(importlib.import_module(f"{__package__}.run").run(options))
