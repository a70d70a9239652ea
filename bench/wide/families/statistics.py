"""Distributions, summaries along an axis, rearrangements and contractions."""

import ctypes as C
from functools import partial

import numpy as np
import torch
from torch import Tensor

from ..binding import CODES, Axes, array, tn, to_shape
from ..case import Case, after, family
from ..draw import Draw
from ..dtypes import REAL, WIDE, bf16, i64
from .reductions import line

RNG = np.random.default_rng(0)


@family(group="arrays")
def distribution(d: Draw) -> Case:
    def moments(x: Tensor) -> Tensor:  # rounded to bf16 for its loose tolerance
        return torch.stack([x.double().abs().mean(), x.double().std()]).to(bf16)

    name = d.choice(["exponential", "gamma", "truncated_normal", "integers", "bernoulli"])
    x, stream = d.data(d.shape(d.size(16, 22)), d.choice(WIDE)), (C.c_uint64 * 2)(1, 0)
    own, shape, code = getattr(tn, f"random_{name}"), to_shape(x.shape), CODES[x.dtype]
    case = Case(
        f"{name} like", [x], lambda _: own(stream, *rest), torch.empty_like, summary=moments
    )
    rest: tuple[object, ...]
    if name == "exponential":
        rest, case.torch = (
            (code, shape, C.c_double(1)),
            lambda x: torch.empty_like(x).exponential_(),
        )
        case.numpy = lambda x: RNG.standard_exponential(x.shape, x.dtype)
    elif name == "gamma":
        rest = (code, shape, C.c_double(2.5), C.c_double(1))
        case.torch = lambda x: torch._standard_gamma(torch.full_like(x, 2.5))
        case.numpy = lambda x: RNG.standard_gamma(2.5, x.shape, x.dtype)
    elif name == "truncated_normal":
        rest = (code, shape, *map(C.c_double, (0, 1, -2, 2)))
        case.torch = lambda x: torch.nn.init.trunc_normal_(torch.empty_like(x))
    elif name == "integers":
        rest = (CODES[i64], shape, C.c_int64(0), C.c_int64(1000))
        case.torch, case.numpy = (
            lambda x: torch.randint(1000, x.shape),
            lambda x: RNG.integers(0, 1000, x.shape),
        )
    else:
        rest = (shape, C.c_double(0.3))
        case.torch = lambda x: torch.empty(x.shape, dtype=torch.bool).bernoulli_(0.3)
        case.numpy = lambda x: RNG.random(x.shape, np.float32) < 0.3
    return case


@family(group="arrays")
def summarizing(d: Draw) -> Case:
    name, (x, axis) = d.choice(["standard_deviation", "median", "diff"]), line(d, WIDE, 14, 22)
    what = f"{name} axis {axis}"
    if name == "median":
        return Case(
            what,
            [x],
            after(tn.median, axis, 0),
            after(torch.quantile, 0.5, axis),
            after(np.median, axis),
        )
    if name == "diff":
        return Case(
            what,
            [x],
            after(tn.diff, axis, C.c_int64(1)),
            after(torch.diff, 1, axis),
            after(np.diff, 1, axis),
        )
    tenon = after(tn.standard_deviation, Axes(1, (axis,)), C.c_double(0), 0)
    return Case(what, [x], tenon, partial(torch.std, dim=axis, correction=0), after(np.std, axis))


@family(group="arrays")
def rearranging(d: Draw) -> Case:
    name, (x, axis) = d.choice(["repeat", "slice_update"]), line(d, REAL, 15, 22)
    what, size = f"{name} axis {axis}", x.shape[axis]
    if name == "repeat":
        return Case(
            what,
            [x, torch.randint(1, 4, [size])],
            after(tn.repeat, axis),
            after(torch.repeat_interleave, axis),
            after(np.repeat, axis),
        )
    start, length = size // 4, (size + 1) // 2
    update = d.data(x.narrow(axis, start, length).shape, x.dtype)
    return Case(
        what,
        [x, update],
        lambda x, update: tn.slice_update(x, axis, C.c_int64(start), update),
        after(torch.slice_scatter, axis, start, start + length),
    )


@family(backward=0.2, group="linalg")
def einsum(d: Draw) -> Case:
    equation = d.choice(
        [
            "bij,bjk->bik",
            "bihd,bjhd->bhij",
            "ij,jk,kl->il",
            "bi,ij,bj->b",
            "bij,bij->b",
            "ijk,kl->ilj",
        ]
    )
    terms, dtype = equation.split("->")[0].split(","), d.choice(WIDE)
    side = d.size(14, 20) ** (1 / max(map(len, terms)))
    sizes = {label: d.dim(side / 2, side * 2) for label in sorted(set("".join(terms)))}
    return Case(
        equation,
        [d.data([sizes[label] for label in term], dtype) for term in terms],
        lambda *xs: tn.einsum(equation.encode(), *array(xs)),
        partial(torch.einsum, equation),
        partial(np.einsum, equation, optimize=True),
        sources=len(terms),
    )
