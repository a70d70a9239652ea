"""What the workloads share: their settings, inputs and clock."""

import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import torch

GPT2, SMOLLM2 = "openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"
MINILM, RESNET18 = "sentence-transformers/all-MiniLM-L6-v2", "timm/resnet18.a1_in1k"
PROMPT, GENERATED = 128, 32


class Row(NamedTuple):
    workload: str
    peer: str
    ns: float
    checksum: float | None = None  # the mean magnitude of the first result


Rows = Iterator[Row]


@dataclass
class Settings:
    models: Path  # holds OWNER/NAME for each model
    converted: Path
    only: str
    threads: int
    seconds: float
    repeats: int

    def wants(self, *workloads: str) -> bool:
        return any(re.search(self.only, name) for name in workloads)

    def best_ns(self, step: Callable[[], object]) -> float:
        """The first call warms up, and counts only if it is the fastest all the same."""
        times: list[int] = []
        while len(times) <= self.repeats or sum(times[1:]) < self.seconds * 1e9:
            start = time.perf_counter_ns()
            step()
            times.append(time.perf_counter_ns() - start)
        return min(times)


def some_tokens(rows: int, columns: int) -> torch.Tensor:
    return (torch.arange(rows * columns) * 7919 % 19000 + 1000).view(rows, columns)


def checksum(x: torch.Tensor) -> float:
    return float(x.abs().mean())
