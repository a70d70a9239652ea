"""Sets Tenon beside the fastest peer of each workload: a Markdown table, and an SVG chart.

    report.py ROWS.tsv CHART.svg

Rows are `workload library threads ns`. Of several rounds, each library's least time counts.
"""

import math
import statistics
import sys
from pathlib import Path
from typing import NamedTuple

PEER_NAMES = {"numpy": "NumPy", "torch": "PyTorch", "tf": "TensorFlow", "jax": "JAX"}
COLOURS = ["#2166ac", "#f4a582", "#1b7837", "#762a83"]


class Match(NamedTuple):
    ours: float
    peer: str
    theirs: float

    @property
    def speedup(self) -> float:
        return self.theirs / self.ours


Results = dict[str, dict[int, Match]]  # by workload, then by thread count


def read_results(path: Path) -> Results:
    times: dict[tuple[str, int], dict[str, float]] = {}
    for line in path.read_text().splitlines():
        workload, library, threads, ns = line.split("\t")
        row = times.setdefault((workload, int(threads)), {})
        row[library] = min(float(ns), row.get(library, math.inf))
    results: Results = {}
    for (workload, count), row in times.items():
        ours = row.pop("tenon")
        peer = min(row, key=row.__getitem__)
        results.setdefault(workload, {})[count] = Match(ours, PEER_NAMES.get(peer, peer), row[peer])
    return results


def is_kernel(workload: str) -> bool:
    return workload != "add/16" and not workload.startswith(("train/", "chain_"))


def duration(ns: float) -> str:
    scale, unit = (1e6, "ms") if ns >= 999.5e3 else (1e3, "µs") if ns >= 999.5 else (1, "ns")
    return f"{ns / scale:.3g} {unit}"


def table(results: Results, counts: list[int]) -> str:
    headings = [f"Tenon, {n} thread{'s' * (n > 1)} | Fastest peer | Speedup" for n in counts]
    lines = [f"| Workload | {' | '.join(headings)} |", "|---|" + "--:|--:|--:|" * len(counts)]
    for workload, row in results.items():
        cells = [
            f"{duration(m.ours)} | {m.peer} {duration(m.theirs)} | {m.speedup:.2f}"
            for m in map(row.__getitem__, counts)
        ]
        lines.append(f"| `{workload}` | {' | '.join(cells)} |")
    if kernels := [row for workload, row in results.items() if is_kernel(workload)]:
        means = [statistics.geometric_mean(row[n].speedup for row in kernels) for n in counts]
        cells = [f"| | **{mean:.2f}**" for mean in means]
        lines.append(f"| **{len(kernels)} kernels, geometric mean** | {' | '.join(cells)} |")
    return "\n".join(lines)


def chart(results: Results, counts: list[int]) -> str:
    """Bars from 1x on a logarithmic axis, so that a loss points left."""
    left, top, doubling, bar = 215, 56, 62, 6
    speedups = [match.speedup for row in results.values() for match in row.values()]
    lowest = min(-1, math.floor(math.log2(min(speedups))))
    highest = max(2, math.ceil(math.log2(max(speedups))))
    pitch = bar * len(counts) + 5
    width, bottom = left + doubling * (highest - lowest) + 40, top + pitch * len(results)

    def x_of(speedup: float) -> float:
        return round(left + doubling * (math.log2(speedup) - lowest), 1)

    def text(x: float, y: float, anchor: str, words: str) -> str:
        return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{words}</text>'

    def box(x: float, y: float, across: float, down: float, colour: str) -> str:
        return f'<rect x="{x}" y="{y}" width="{across:.1f}" height="{down}" fill="{colour}"/>'

    parts = [box(0, 0, width, bottom + 10, "white")]
    parts.append(text(left, 18, "start", "Times faster than the fastest peer"))
    for i, count in enumerate(counts):
        x = left + 230 + 85 * i
        parts.append(box(x, 9, 10, 10, COLOURS[i % len(COLOURS)]))
        parts.append(text(x + 14, 18, "start", f"{count} thread{'s' * (count > 1)}"))
    for power in range(lowest, highest + 1):
        parts.append(box(x_of(2**power), top - 6, 1, bottom - top + 6, "#ddd" if power else "#000"))
        parts.append(text(x_of(2**power), top - 11, "middle", f"{2**power:g}×"))
    for place, workload in enumerate(sorted(results, key=lambda w: -results[w][counts[0]].speedup)):
        y = top + pitch * place
        parts.append(text(left - 6, y + pitch / 2 + 1, "end", workload))
        for i, count in enumerate(counts):
            start, end = sorted([x_of(1), x_of(results[workload][count].speedup)])
            parts.append(box(start, y + bar * i, end - start, bar, COLOURS[i % len(COLOURS)]))
    size = f'width="{width}" height="{bottom + 10}" font-family="sans-serif" font-size="11"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *parts, "</svg>\n"])


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    results = read_results(Path(sys.argv[1]))
    counts = sorted({count for row in results.values() for count in row})
    print(table(results, counts))
    Path(sys.argv[2]).write_text(chart(results, counts), encoding="utf-8")


if __name__ == "__main__":
    main()
