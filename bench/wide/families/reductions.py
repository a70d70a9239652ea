"""Reductions, scans and sorts along axes, and reductions over segments."""

import ctypes as C
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..binding import CODES, Axes, array, tn
from ..case import Case, after, family
from ..draw import Draw
from ..dtypes import FLOATS, REAL, WIDE, bf16, f16, i32, i64


@family(backward=0.15)
def reduce(d: Draw) -> Case:
    names = ["max:ReduceMax:amax", "min:ReduceMin:amin", "variance::var", "log_sum_exp::logsumexp"]
    if not d.backward:  # these gradients are mere views
        names += ["sum:ReduceSum:sum", "mean:ReduceMean:mean"] * 3
    own, node, theirs = d.choice(names).split(":")
    dtype = d.choice(REAL if own in ("sum", "max", "min") and not d.backward else FLOATS)
    x = d.view(
        d.shape(d.size()), bf16 if dtype == f16 and own == "sum" else dtype, -2
    )  # f16 sums would overflow
    axes = tuple(sorted(d.sample(range(x.ndim), d.choice([1, 1, d.randint(1, x.ndim)]))))
    tenon, numpy = after(getattr(tn, own), Axes(len(axes), axes), 0), getattr(np, theirs, None)
    pytorch = getattr(torch, theirs)
    if own == "variance":
        tenon, numpy = (
            after(tn.variance, Axes(len(axes), axes), C.c_double(1), 0),
            partial(np.var, ddof=1),
        )
    if (own, dtype) == ("sum", i32):  # the peers would widen it
        pytorch, numpy = partial(torch.sum, dtype=i32), partial(np.sum, dtype=np.int32)
    return Case(
        f"{own} axes {list(axes)}",
        [x],
        tenon,
        after(pytorch, axes),
        numpy and after(numpy, axes),
        node and f"k = Constant<value_ints={list(axes)}>() y = {node}<keepdims=0>(a, k)",
    )


def line(d: Draw, dtypes: list[torch.dtype], low: int, high: int) -> tuple[Tensor, int]:
    """An operand and an axis, most often the last."""
    x = d.view(d.shape(d.size(low, high), d.choice([1, 2, 2, 2, 3, 3])), d.choice(dtypes))
    return x, d.choice([x.ndim - 1, d.randrange(x.ndim)])


@family()
def argmax(d: Draw) -> Case:
    name, (x, axis) = d.choice(["argmax", "argmin"]), line(d, REAL, 15, 23)
    case = Case(
        f"{name} axis {axis}",
        [x],
        after(getattr(tn, name), axis, CODES[i64]),
        after(getattr(torch, name), axis),
        after(getattr(np, name), axis),
        f"y = ArgM{name[4:]}<axis={axis}, keepdims=0>(a)",
    )
    case.variants["with values"] = (lambda x: getattr(x, name[3:])(axis).indices, [])
    return case


@family(backward=0.2)
def scan(d: Draw) -> Case:
    name = d.choice(["cumsum"] * 4 + ["cumprod"])
    x, axis = line(d, WIDE if d.backward or name == "cumprod" else [*WIDE, bf16, i64], 14, 23)
    if name == "cumprod":
        x.div_(x.shape[axis] + 9).exp_()
    return Case(
        f"{name} axis {axis}",
        [x],
        after(getattr(tn, name), axis, 0),
        after(getattr(torch, name), axis),
        after(getattr(np, name), axis),
        f"k = Constant<value_int={axis}>() y = CumSum(a, k)" * ("sum" in name),
    )


@family()
def sort(d: Draw) -> Case:
    name = d.choice(["sort", "argsort", "top_k"])
    x, axis = line(d, REAL, 12, 22 if name == "top_k" else 20)
    if not x.is_floating_point():
        x.random_(d.choice([1000, 2**31]))
    if name == "top_k":
        k = min(d.choice([1, 5, 10, 50, 200]), (x.shape[axis] + 1) // 2)
        return Case(
            f"top {k} axis {axis}",
            [x],
            after(tn.top_k, axis, C.c_int64(k), array([None])[0]),
            lambda x: x.topk(k, axis).values,
            None,
            f"k = Constant<value_ints=[{k}]>() y, i = TopK<axis={axis}>(a, k)",
        )
    return Case(
        f"{name} axis {axis}",
        [x],
        after(getattr(tn, name), axis, 0),
        lambda x: x.sort(axis)[name == "argsort"],
        after(getattr(np, name), axis),
        summary=partial(x.gather, axis) if name == "argsort" else None,
    )  # ties may come in any order


@family(backward=0.25)
def segment(d: Draw) -> Case:
    kind, how = (
        d.choice(["segment", "unsorted_segment", "sparse_segment"]),
        d.choice(["sum", "sum", "mean", "max"]),
    )
    how, width = (
        "sum" if (kind, how) == ("sparse_segment", "max") else how,
        d.choice([1] + [d.dim(4, 512)] * 7),
    )
    rows = d.near(d.size(15, 23) / max(width, 4))
    count = d.dim(rows / 200, rows / 2)
    ids = torch.cat([torch.arange(count), torch.randint(count, [rows - count])]).sort().values
    x, offsets = (
        d.data([rows, width], d.choice(WIDE)),
        torch.searchsorted(ids, torch.arange(count + 1)),
    )
    what, tenon = (
        f"{kind}_{how} into {count}",
        after(getattr(tn, f"{kind}_{how}"), C.c_int64(count)),
    )
    if kind == "sparse_segment":
        return Case(
            what,
            [x, torch.randint(rows, [rows]), ids],
            tenon,
            lambda x, picks, _: F.embedding_bag(
                picks, x, offsets, mode=how, include_last_offset=True
            ),
        )
    case = Case(
        what,
        [x, ids if kind == "segment" else ids[torch.randperm(rows)]],
        tenon,
        lambda x, ids: x.new_zeros(count, width).scatter_reduce_(
            0, ids[:, None].expand_as(x), x, how.replace("max", "amax"), include_self=how == "sum"
        ),
    )
    if how == "sum":
        case.variants["index_add"] = (
            lambda x, ids: x.new_zeros(count, width).index_add_(0, ids, x),
            [],
        )
    if kind == "segment":
        case.tenon, every = getattr(tn, f"segment_{how}"), torch.arange(rows)
        case.variants["segment_reduce"] = (
            lambda x, _: torch.segment_reduce(x, how, offsets=offsets, unsafe=True),
            [],
        )
        case.variants["bag"] = (
            lambda x, _: F.embedding_bag(every, x, offsets, mode=how, include_last_offset=True),
            [],
        )
    return case
