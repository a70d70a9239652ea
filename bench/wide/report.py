"""The rows and the summaries."""

import itertools
import statistics
from dataclasses import dataclass

from torch import Tensor

from .case import Case, Family
from .dtypes import short


@dataclass
class Result:
    family: Family
    speedup: float  # NaN if the result is wrong
    row: str


def describe(x: Tensor) -> str:
    if x.is_sparse_csr:
        layout = f"nnz={len(x.values())}"
    else:
        layout = "" if x.is_contiguous() else f"@{list(x.stride())}"
    return f"{short(x.dtype)}{list(x.shape)}{layout}".replace(" ", "")


def title(case: Case, backward: bool) -> str:
    runs = [
        (text, len(list(same))) for text, same in itertools.groupby(map(describe, case.operands))
    ]
    return " ".join(
        [case.what + " +backward" * backward, *(f"{n}*" * (n > 1) + text for text, n in runs)]
    )


def summarize(group: str, results: list[Result]) -> tuple[float, float]:
    """Prints the summary of a group's right results. Returns their mean and tenth percentile."""
    ranked = sorted(results, key=lambda result: result.speedup)
    print(f"\nThe {group} families: geometric mean, least")
    for name in dict.fromkeys(result.family.name for result in results):
        own = [result.speedup for result in ranked if result.family.name == name]
        print(f"{name:19}{statistics.geometric_mean(own):6.2f}{own[0]:6.2f}")
    print("\nThe worst cases", *(result.row for result in ranked[:15]), sep="\n")
    speedups = [result.speedup for result in ranked]
    mean, tenth = statistics.geometric_mean(speedups), speedups[len(speedups) // 10]
    print(
        f"\n{len(speedups)} {group} cases: geometric mean {mean:.2f},"
        f" median {statistics.median(speedups):.2f}, tenth percentile {tenth:.2f},"
        f" least {speedups[0]:.2f}; {sum(x < 0.9 for x in speedups)} under 0.9"
    )
    return mean, tenth
