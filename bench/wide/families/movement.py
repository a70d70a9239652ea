"""Ops that move elements: copies, joins, gathers and scatters."""

import ctypes as C

import numpy as np
import torch
import torch.nn.functional as F

from ..binding import Axes, array, tn, to_shape
from ..case import Case, after, family
from ..draw import Draw
from ..dtypes import FLOATS, REAL, u8


@family()
def copy(d: Draw) -> Case:
    dims, dtype = d.shape(d.size()), d.choice([*REAL, u8])
    order = d.sample(range(len(dims)), len(dims))
    axes = Axes(len(order), tuple(order))
    return Case(
        f"permute {order} and copy",
        [d.view(dims, dtype, 0)],
        lambda x: tn.copy(tn.permute(x, axes)),
        lambda x: x.permute(order).clone(memory_format=torch.contiguous_format),
        lambda x: x.transpose(order).copy(),
        f"y = Transpose<perm={order}>(a)" * (order != sorted(order)),
    )


@family()
def join(d: Draw) -> Case:
    name, count, dtype = (
        d.choice(["concat", "concat", "stack", "pad", "tile"]),
        d.choice([2, 2, 3, 8]),
        d.choice(REAL),
    )
    dims = d.shape(d.size(16) / (1 if name == "pad" else count))
    axis = d.randrange(len(dims))
    if name == "tile":
        times = [count if i == axis else 1 for i in range(len(dims))]
        return Case(
            f"tile {times}",
            [d.view(dims, dtype)],
            after(tn.tile, to_shape(times)),
            after(torch.tile, times),
            after(np.tile, times),
        )
    if name == "pad":
        pads = [count // 2 * (axis <= i <= axis + 1) for i in range(len(dims))]
        tenon = after(tn.pad, to_shape(pads), to_shape(pads), 0, C.c_double(0))
        return Case(
            f"pad {pads} on both sides",
            [d.view(dims, dtype)],
            tenon,
            after(F.pad, [p for p in pads[::-1] for _ in "ab"]),
            after(np.pad, [(p, p) for p in pads]),
        )
    tenon, pytorch, numpy = (getattr(library, name) for library in (tn, torch, np))
    return Case(
        f"{name} axis {axis}",
        [d.data(dims, dtype) for _ in range(count)],
        lambda *xs: tenon(*array(xs), axis),
        lambda *xs: pytorch(xs, axis),
        lambda *xs: numpy(xs, axis=axis),
    )


@family(backward=0.25)
def index(d: Draw) -> Case:
    name, dtype = (
        d.choice(["gather", "embedding"] + ["scatter_add"] * (not d.backward)),
        d.choice(FLOATS),
    )
    dims = d.shape(d.size(15, 23), 2 if name == "embedding" else d.choice([1, 2, 2, 3]))
    axis = 0 if name == "embedding" else d.choice([0, d.randrange(len(dims))])
    x, ids = d.data(dims, dtype), torch.randint(dims[axis], [d.dim(dims[axis] / 4, dims[axis] * 2)])
    if name == "scatter_add":
        return Case(
            f"scatter_add axis {axis}",
            [x, ids, x.index_select(axis, ids)],
            after(tn.scatter_add, axis),
            lambda x, ids, updates: x.index_add(axis, ids, updates),
        )
    case = Case(
        f"{name} axis {axis}",
        [x, ids],
        tn.embedding if name == "embedding" else after(tn.gather, axis),
        lambda x, ids: x.index_select(axis, ids),
        after(np.take, axis),
        f"y = Gather<axis={axis}>(a, b)",
    )
    if name == "embedding":
        case.variants["sparse"] = (lambda x, ids: F.embedding(ids, x, sparse=True), [])
    return case
