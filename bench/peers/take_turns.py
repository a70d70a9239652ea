"""Times one round, in which every library takes its turn on a workload before the next starts.
A machine's speed drifts within seconds, and this gives them all the same calm and busy moments.

    take_turns.py BUILD_DIR PEERS_DIR THREADS REGEX

Prints `workload<TAB>library<TAB>threads<TAB>ns` rows.
"""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

ENVIRONMENTS = {"numpy": "jax", "torch": "torch", "tf": "tf", "jax": "jax"}
LIBTORCH_WORKLOADS = re.compile(r"add/16$|chain_|train/")


class PythonPeer:
    """A running peers.py. It is stopped between its turns, since idle threads spin."""

    def __init__(self, name: str, peers: Path, threads: str) -> None:
        python = peers / ENVIRONMENTS[name] / "bin/python"
        self.name = name
        self.process = subprocess.Popen(
            [python, Path(__file__).with_name("peers.py"), name, "--threads", threads],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def row_of(self, workload: str) -> str:
        """Empty if this peer lacks the workload."""
        assert self.process.stdin and self.process.stdout
        self.process.send_signal(signal.SIGCONT)
        print(workload, file=self.process.stdin, flush=True)
        row = self.process.stdout.readline()
        if not row:
            sys.exit(f"bench-peers: {self.name} ended early")
        self.process.send_signal(signal.SIGSTOP)
        return row.lstrip()


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def main() -> None:
    if len(sys.argv) != 5:
        sys.exit(__doc__)
    build, threads, wanted = Path(sys.argv[1]), sys.argv[3], sys.argv[4]
    bench = build / "tenon-bench"
    listed = output_of(bench, "--list").partition("Ops:")[0].split()[1:]
    workloads = [name for name in listed if re.search(wanted, name)]
    if not workloads:
        sys.exit(f"bench-peers: no workload matches '{wanted}'")

    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(threads)])  # for all alike
    peers = [PythonPeer(name, Path(sys.argv[2]), threads) for name in ENVIRONMENTS]
    try:
        for peer in peers:
            peer.row_of("")  # waits for its imports
        for workload in workloads:
            only = f"^{workload}$"
            rows = [peer.row_of(workload) for peer in peers]
            rows.append(output_of(bench, "--threads", threads, "--filter", only, "--format", "tsv"))
            if LIBTORCH_WORKLOADS.match(workload):
                rows.append(output_of(build / "peers/libtorch_steps", threads, only))
            print(*rows, sep="", end="", flush=True)
    finally:
        for peer in peers:
            peer.process.kill()


if __name__ == "__main__":
    main()
