"""What a family of cases is, and the list of families."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from .binding import tn, wrap
from .draw import Draw

Op = Callable[..., Any]


@dataclass
class Case:
    """One piece of work, as each library spells it. An op may return several results."""

    what: str
    operands: list[Tensor]
    tenon: Op
    torch: Op  # also the reference for results
    numpy: Op | None = None
    onnx: str = ""  # a graph from a, b, c ... to y
    sources: int = 1  # how many leading operands a backward pass differentiates
    # Other ways to do it in PyTorch: name -> (op, its preferred memory order for leading operands)
    variants: dict[str, tuple[Op, list[Sequence[int]]]] = field(default_factory=dict)
    summary: Op | None = None  # what to compare of each result, where equal ones cannot be expected
    stateful: bool = False  # the ops return a step, which updates and returns the operands
    to_tenon: Op = wrap
    scipy: Op | None = None
    jax: Op | None = None  # takes the module `jax` and then the operands, and runs under jit
    # From all the results to those to compare, where they are unique only together, as Q and R are
    invariants: Op | None = None


Maker = Callable[[Draw], Case]


@dataclass
class Family:
    name: str
    make: Maker
    backward: float
    group: str


FAMILIES: list[Family] = []


def family(backward: float = 0, group: str = "core") -> Callable[[Maker], Maker]:
    """Lists a function as a family. `backward` is the share of its cases that also run backward.

    Each group has a summary of its own, so that new families do not move an older group's mean.
    """

    def register(make: Maker) -> Maker:
        FAMILIES.append(Family(make.__name__, make, backward, group))
        return make

    return register


def after(op: Op, *rest: Any) -> Op:
    """`op`, with `rest` passed after the operands."""
    return lambda *xs: op(*xs, *rest)


def via_f32(op: Op) -> Op:
    return lambda *xs: op(*(x.float() for x in xs)).to(xs[0].dtype)


def ufunc(name: str, operands: list[Tensor]) -> Case:
    """`name` is Tenon's, then ONNX's if it has one, then the other peers' where it differs."""
    own, node, theirs = (name + "::").split(":")[:3]
    graph = node and f"y = {node}({', '.join('abc'[: len(operands)])})"
    tenon, pytorch = getattr(tn, own), getattr(torch, theirs or own, None) or getattr(F, own)
    return Case(
        own, operands, tenon, pytorch, getattr(np, theirs or own, None), graph, len(operands)
    )
