"""Array functions that pick, search and summarize, and the newer elementwise ones."""

import ctypes as C

import numpy as np
import torch

from ..binding import tn
from ..case import Case, after, family, ufunc
from ..draw import Draw
from ..dtypes import f32, f64, i32


@family(backward=0.25, group="arrays")
def floating(d: Draw) -> Case:
    name = d.choice(["log2", "log10", "erfinv", "hypot", "copysign", "log_add_exp::logaddexp"])
    dtype = d.choice([f32, f32, f64])
    if name in ("log2", "log10", "erfinv"):
        return ufunc(name, [d.data(d.shape(d.size(high=22)), dtype, 0.001, 0.999)])
    case = ufunc(name, d.pair(dtype, 22))
    case.sources = 1 if name == "copysign" else 2
    return case


@family(group="arrays")
def picking(d: Draw) -> Case:
    name = d.choice(["take_along_axis", "put_along_axis", "non_zero", "boolean_mask", "roll"])
    x = d.data(d.shape(d.size(high=21)), d.choice([f32, f64, i32]))
    axis = d.randrange(x.ndim)
    mask = torch.rand(x.shape) < d.choice([0.02, 0.5])
    if name == "non_zero":
        return Case(name, [mask], tn.non_zero, torch.nonzero, np.argwhere)
    if name == "boolean_mask":
        return Case(name, [x, mask], tn.boolean_mask, torch.masked_select, lambda x, m: x[m])
    if name == "roll":
        tenon = after(tn.roll, axis, C.c_int64(3))
        return Case(
            f"roll axis {axis}", [x], tenon, after(torch.roll, 3, axis), after(np.roll, 3, axis)
        )
    picks = (
        torch.rand(x.shape).argsort(axis).narrow(axis, 0, d.choice([1, x.shape[axis]])).contiguous()
    )
    if name == "take_along_axis":
        return Case(
            f"{name} {axis}",
            [x, picks],
            after(tn.take_along_axis, axis),
            lambda x, i: x.gather(axis, i),
            after(np.take_along_axis, axis),
        )
    return Case(
        f"{name} {axis}",
        [x, picks, d.data(picks.shape, x.dtype)],
        after(tn.put_along_axis, axis),
        lambda x, i, values: x.scatter(axis, i, values),
    )


@family(group="arrays")
def ordering(d: Draw) -> Case:
    name = d.choice(["search_sorted", "unique", "quantile", "cummax"])
    x = d.data(d.shape(d.size(high=20)), d.choice([f32, f64]))
    axis = d.randrange(x.ndim)
    if name == "search_sorted":
        operands = [d.data([d.dim(8, 100000)], x.dtype).sort().values, x]
        return Case(name, operands, after(tn.search_sorted, 0), torch.searchsorted, np.searchsorted)
    if name == "unique":
        ids = (x * d.dim(4, 10000)).to(i32)
        return Case(name, [ids], after(tn.unique, None, None), torch.unique, np.unique)
    if name == "quantile":
        tenon = after(tn.quantile, axis, C.c_double(0.3), 0)
        pytorch, numpy = (after(op, 0.3, axis) for op in (torch.quantile, np.quantile))
        return Case(f"{name} axis {axis}", [x], tenon, pytorch, numpy)
    return Case(
        f"{name} axis {axis}",
        [x],
        after(tn.cummax, axis, 0),
        lambda x: x.cummax(axis).values,
        after(np.maximum.accumulate, axis),
    )
