"""Gives Tenon's speedup over the fastest peer of each workload.

It reads rows of `workload peer threads ns [checksum]`, with tabs between, and Tenon's under the
name `tenon`. Of several rounds, the least time counts. A workload's checksums must agree.
"""

import argparse
import fileinput
import math
import re
import statistics
import sys
from collections import defaultdict
from collections.abc import Iterable

Times = dict[str, dict[str, int]]  # by workload, then by peer


def read_rows(lines: Iterable[str]) -> dict[int, Times]:
    times: dict[int, Times] = defaultdict(lambda: defaultdict(dict))
    checksums: dict[str, float] = {}
    for line in lines:
        workload, peer, threads, ns, *rest = line.split("\t")
        for checksum in map(float, rest):
            if not math.isclose(checksum, checksums.setdefault(workload, checksum), rel_tol=1e-3):
                sys.exit(f"{workload}: the checksums differ: {checksums[workload]}, {checksum}")
        row = times[int(threads)][workload]
        row[peer] = min(int(ns), row.get(peer, int(ns)))
    return times


def print_table(threads: int, times: Times, groups: list[str]) -> None:
    print(f"\n| {threads} thread(s) | Tenon, ms | Fastest peer | ms | Speedup |")
    print("|---|--:|---|--:|--:|")
    speedups = {}
    for workload, row in times.items():
        peers = {peer: ns for peer, ns in row.items() if peer != "tenon"}
        if peers and "tenon" in row:
            peer = min(peers, key=peers.__getitem__)
            speedups[workload] = peers[peer] / row["tenon"]
            figures = f"{row['tenon'] / 1e6:.2f} | {peer} | {peers[peer] / 1e6:.2f}"
            print(f"| {workload} | {figures} | {speedups[workload]:.2f} |")
    print()
    for name, pattern in (group.split("=", 1) for group in groups):
        if chosen := [x for workload, x in speedups.items() if re.search(pattern, workload)]:
            mean = statistics.geometric_mean(chosen)
            print(f"{name}, {len(chosen)} rows: geometric mean {mean:.2f}, least {min(chosen):.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="+", help="files")
    parser.add_argument("--group", action="append", metavar="NAME=REGEX", help="to summarize")
    options = parser.parse_args()
    for count, rows in sorted(read_rows(fileinput.input(options.rows)).items()):
        print_table(count, rows, options.group or ["all=."])
