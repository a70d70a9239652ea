"""Drawing, checking and timing the chosen cases."""

import argparse
import importlib
import itertools
import math
import re
import warnings

import numpy as np
import torch

from .binding import OPTIMIZERS, tn
from .case import FAMILIES, Family
from .check import check
from .contenders import ort
from .draw import Draw
from .report import Result, summarize, title
from .timing import measure


def run_case(kind: Family, number: int, options: argparse.Namespace) -> Result:
    scope, d = tn.scope_begin(), Draw(options.seed, kind.name, number, kind.backward)
    case = kind.make(d)
    seed = d.data(case.torch(*case.operands).shape, case.operands[0].dtype) if d.backward else None
    is_right = check(case, seed)
    times = measure(case, seed) if is_right and not options.check else {}
    if not is_right or tn.error_message():
        speedup, outcome = math.nan, f" WRONG {tn.error_message().decode()}"
        tn.error_clear()
    elif times:
        own, peer = times.pop("tenon"), min(times, key=times.__getitem__)
        speedup = times[peer] / own
        outcome = (
            f"{speedup:6.2f}  tenon {own * 1e6:8.1f} us  {peer:20} {times[peer] * 1e6:8.1f} us"
        )
    else:
        speedup, outcome = 1, " right"
    while OPTIMIZERS:
        tn.optimizer_free(OPTIMIZERS.pop())
    tn.scope_end(scope)
    name = f"{kind.name}/{number}"
    return Result(kind, speedup, f"{name:19}{outcome}  {title(case, d.backward)}")


def run(options: argparse.Namespace) -> int:
    """Returns the exit status."""
    warnings.simplefilter("ignore")
    importlib.import_module(f"{__package__}.families")
    tn.open_library(options.library)
    tn.set_threads(options.threads)
    torch.set_num_threads(options.threads)
    print(
        f"seed {options.seed}, {options.threads} thread(s), Tenon on {tn.isa().decode()},"
        f" NumPy {np.__version__}, PyTorch {torch.__version__},"
        f" ONNX Runtime {ort.__version__ if ort else 'absent'}"
    )
    groups: dict[str, list[Result]] = {}
    wrong = []
    for kind, number in itertools.product(FAMILIES, range(options.draws)):
        if re.search(options.group, kind.group) and re.search(
            options.only, f"{kind.name}/{number}"
        ):
            result = run_case(kind, number, options)
            print(result.row, flush=True)
            if math.isnan(result.speedup):
                wrong.append(result.row)
            else:
                groups.setdefault(kind.group, []).append(result)
    figures = [] if options.check else [summarize(*group) for group in groups.items()]
    if wrong or not groups:
        print("", *wrong or ["no case matches"], sep="\n")
        return 1
    return int(any(mean < options.mean or tenth < options.floor for mean, tenth in figures))
