"""Sums up gcov's counts for the library, and fails if a folder falls short.

Usage: coverage.py BUILD PERCENT. A line of a kernel file counts once, as run if it ran for any lane
type. The lines that did not run go to BUILD/missed.txt.
"""
import json
import os
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

FOLDERS = ("kernels", "runtime", "autodiff")


def lines_run(build: Path) -> dict[tuple[str, int], bool]:
    ran: dict[tuple[str, int], bool] = defaultdict(bool)
    # An object outlives a source file that was removed or renamed, but then it has no counts.
    command = ["gcov", "--json-format", "--stdout", *map(str, build.rglob("*.gcda"))]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as gcov:
        for report in gcov.stdout or []:
            for file in json.loads(report)["files"]:
                path = os.path.normpath(file["file"])
                if path.split("/")[0] in FOLDERS:
                    for line in file["lines"]:
                        ran[path, line["line_number"]] |= line["count"] > 0
    if gcov.returncode:
        sys.exit("coverage: gcov failed")
    return ran


def main(build: Path, least_percent: float) -> int:
    ran = lines_run(build)
    with open(build / "missed.txt", "w") as missed:
        for path, number in sorted(line for line in ran if not ran[line]):
            source = Path(path).read_text().splitlines()[number - 1].strip()
            print(f"{path}:{number}: {source}", file=missed)
    enough = True
    for folder in (*FOLDERS, ""):
        marks = [mark for (path, _), mark in ran.items() if path.startswith(folder)]
        percent = 100 * sum(marks) / max(len(marks), 1)
        print(f"{folder or 'library':9} {percent:5.1f}%  {sum(marks):5} of {len(marks):5} lines")
        enough &= percent >= least_percent
    print(f"{build / 'missed.txt'} lists the others")
    if not enough:
        print(f"coverage: each folder needs {least_percent:g}%", file=sys.stderr)
    return 0 if enough else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), float(sys.argv[2])))
