"""Ops that map each element alone."""

import ctypes as C
from dataclasses import replace
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F

from ..binding import CODES, tn
from ..case import Case, after, family, ufunc
from ..draw import Draw
from ..dtypes import FLOATS, REAL, WIDE, bf16, f16, f32, f64, i32, i64, short, u8


@family(backward=0.2)
def elementwise(d: Draw) -> Case:
    dtype = d.choice(FLOATS if d.backward else REAL)
    if d.random() < 0.7:
        names = ["multiply:Mul"] + ["add:Add", "subtract:Sub", "maximum:Max"] * (not d.backward)
        return ufunc(d.choice(names + ["divide:Div"] * (dtype in WIDE)), d.pair(dtype))
    names = ["negate:Neg:negative", "abs:Abs", "square"] + [
        "sqrt:Sqrt",
        "floor:Floor",
    ] * dtype.is_floating_point
    name = d.choice(names[:4] if d.backward else names)
    return ufunc(name, [d.view(d.shape(d.size()), dtype, 0.1 if "sqrt" in name else -3)])


@family(backward=0.25)
def transcendental(d: Draw) -> Case:
    common = [
        f"{name}:{name.title()}"
        for name in ("exp", "exp", "log", "tanh", "sigmoid", "sin", "cos", "erf")
    ]
    name = d.choice([*common, "log1p", "expm1", "pow:Pow"])
    operands = d.pair(d.choice(FLOATS), 23, 0.1 if name.startswith(("log", "pow")) else -3)
    return ufunc(name, operands if "pow" in name else operands[:1])


@family(backward=0.4)
def activation(d: Draw) -> Case:
    name = d.choice(
        ["relu:Relu", "relu6", "gelu:Gelu", "silu", "softplus:Softplus", "gelu_tanh", "leaky_relu"]
    )
    x = d.view(d.shape(d.size(15, 23)), d.choice(FLOATS))
    if name == "gelu_tanh":
        return Case(
            name,
            [x],
            tn.gelu_tanh,
            partial(F.gelu, approximate="tanh"),
            None,
            'y = Gelu<approximate="tanh">(a)',
        )
    if name == "leaky_relu":
        return Case(
            name,
            [x],
            after(tn.leaky_relu, C.c_double(0.01)),
            F.leaky_relu,
            None,
            "y = LeakyRelu(a)",
        )
    return ufunc(name, [x])


@family()
def compare(d: Draw) -> Case:
    x, y = d.pair(d.choice(REAL))
    if d.random() < 0.6:
        return ufunc(
            d.choice(["less:Less", "greater_equal:GreaterOrEqual", "equal:Equal:eq", "not_equal"]),
            [x, y],
        )
    first_axis = d.choice([0, 0, -2])
    mask, in_runs = torch.rand(x.shape[first_axis:]), d.random() < 0.6  # in runs, as padding is
    mask = torch.arange(x.shape[-1]) < mask[..., :1] * x.shape[-1] if in_runs else mask < 0.5
    return replace(ufunc("where:Where", [mask, x, y]), what=f"where in_runs={in_runs}")


@family()
def cast(d: Draw) -> Case:
    pair = d.choice(
        [(f32, other) for other in (f16, bf16, f16, bf16, f64, i32, i64, u8, torch.bool)]
        + [(i32, i64)]
    )
    source, target = pair if d.random() < 0.5 else pair[::-1]
    x = d.view(d.shape(d.size()), f32 if source == torch.bool else source, 0)
    case = Case(
        f"to {short(target)}",
        [x > 1 if source == torch.bool else x],
        after(tn.cast, CODES[target]),
        lambda x: x.to(target, copy=True),
    )
    case.numpy = (
        None
        if target == bf16
        else after(np.ndarray.astype, torch.empty(0, dtype=target).numpy().dtype)
    )
    return case
