"""The layers of neural networks."""

import ctypes as C
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ..binding import TN_CAUSAL, Convolution, Pooling, tn
from ..case import Case, Op, after, family, via_f32
from ..draw import Draw, relaid
from ..dtypes import FLOATS, LAYER, f32


@family(backward=0.35)
def softmax(d: Draw) -> Case:
    name, node = d.choice(
        [("softmax", "Softmax"), ("softmax", "Softmax"), ("log_softmax", "LogSoftmax")]
    )
    x = d.view(d.shape(d.size(14, 23)), d.choice(FLOATS))
    axis = d.choice([x.ndim - 1] * 3 + [1])
    return Case(
        f"{name} axis {axis}",
        [x],
        after(getattr(tn, name), axis),
        after(getattr(torch, name), axis),
        None,
        f"y = {node}<axis={axis}>(a)",
    )


def images(
    what: str, operands: list[Tensor], tenon: Op, sources: int, op: Op, *weights: Sequence[int]
) -> Case:
    """Tenon's images are NHWC. PyTorch is also timed on NCHW; `weights` has an order for each."""

    def pytorch(x: Tensor, *rest: Tensor) -> Any:
        return op(x.permute(0, 3, 1, 2), *rest).permute(0, 2, 3, 1)

    variants: dict[str, tuple[Op, list[Sequence[int]]]]
    variants = {"nchw": (pytorch, [(0, 3, 1, 2), *weights[1:]])}
    if weights:
        variants["nhwc"] = (pytorch, [(0, 1, 2, 3), weights[0]])
    return Case(what, operands, tenon, pytorch, sources=sources, variants=variants)


@family(backward=0.4)
def norm(d: Draw) -> Case:
    name, dtype, size = (
        d.choice(["layer", "layer", "rms", "batch"]),
        d.choice(FLOATS),
        d.size(15, 23),
    )
    width, epsilon = d.dim(16, 512) if name == "batch" else d.dim(32, 4096), C.c_double(1e-5)
    x = d.data(
        [*d.image(size / width), width] if name == "batch" else [d.near(size / width), width], dtype
    )
    gain, bias, mean, variance = (d.data([width], dtype, 0.5) for _ in range(4))
    if name == "layer":
        return Case(
            "layer_norm",
            [x, gain, bias],
            after(tn.layer_norm, epsilon),
            lambda x, *rest: F.layer_norm(x, [width], *rest),
            None,
            "y = LayerNormalization(a, b, c)",
            3,
        )
    if name == "rms":
        return Case(
            "rms_norm",
            [x, gain],
            after(tn.rms_norm, epsilon),
            lambda x, gain: F.rms_norm(x, [width], gain, 1e-5),
            None,
            "y = RMSNormalization(a, b)",
            2,
        )
    training = d.backward or d.random() < 0.5
    tenon = (
        after(tn.batch_norm, C.c_double(0.1), epsilon)
        if training
        else after(tn.batch_norm_inference, epsilon)
    )
    return images(
        f"batch_norm training={training}",
        [x, gain, bias, mean, variance],
        tenon,
        3,
        lambda x, gain, bias, mean, variance: F.batch_norm(x, mean, variance, gain, bias, training),
    )


@family(backward=0.3)
def attention(d: Draw) -> Case:
    decode, depth, dtype = not d.backward and d.random() < 0.45, d.dim(32, 128), d.choice(LAYER)
    size = d.size(16, 23) / depth if decode else d.size(20, 29) / depth
    keys = (
        d.dim(64, min(4096, size / 4))
        if decode
        else d.dim(max(16, (size / 256) ** 0.5), min(1024, size**0.5))
    )
    queries, causal = (1, False) if decode else (keys, d.random() < 0.5)
    heads, order = d.near(size / keys / queries), d.choice([(0, 1, 2, 3), (0, 2, 1, 3)])
    batch = heads // 8 if heads % 8 == 0 else 1
    qkv = [
        relaid(d.data([batch, heads // batch, n, depth], dtype, -1.5, 1.5), order)
        for n in (queries, keys, keys)
    ]
    case = Case(
        f"attention causal={causal}",
        qkv,
        after(tn.attention, TN_CAUSAL * causal),
        partial(F.scaled_dot_product_attention, is_causal=causal),
        None,
        f"y = Attention<is_causal={causal:d}>(a, b, c)",
        3,
    )
    if dtype != f32:
        case.variants["via f32"] = (via_f32(case.torch), [])
    elif not causal:
        case.variants["unfused"] = (lambda q, k, v: (q * depth**-0.5 @ k.mT).softmax(-1) @ v, [])
    return case


@family(backward=0.4)
def conv(d: Draw) -> Case:
    kind = d.choice(["1x1", "3x3", "3x3", "strided", "stem", "depthwise"])
    size = {"1x1": 1, "stem": 7, "depthwise": d.choice([3, 3, 5, 7])}.get(kind, 3)
    stride = {"strided": 2, "stem": 2, "depthwise": d.choice([1, 1, 2])}.get(kind, 1)
    work, inputs = d.size(22, 30) / size**2, d.dim(16, 512)
    inputs = 3 if kind == "stem" else min(inputs, d.near((work / 49) ** 0.5))
    outputs, groups = (
        (inputs, inputs)
        if kind == "depthwise"
        else (d.dim(max(16, inputs / 2), max(64, inputs * 2)), 1)
    )
    dims = d.image(
        work * stride**2 / outputs / (16 if groups > 1 else inputs), 32 if kind == "stem" else 7
    )
    operands = [
        d.data(shape)
        for shape in ([*dims, inputs], [size, size, inputs // groups, outputs], [outputs])
    ]
    return images(
        f"{kind} stride {stride} padding {size // 2}",
        operands,
        after(tn.conv2d, Convolution((stride, stride, size // 2, size // 2, 1, 1, groups))),
        3,
        lambda x, w, bias: F.conv2d(x, w.permute(3, 2, 0, 1), bias, stride, size // 2, 1, groups),
        (3, 0, 1, 2),
        (3, 2, 0, 1),
    )


@family(backward=0.4)
def pool(d: Draw) -> Case:
    (size, stride, padding), channels = d.choice([(2, 2, 0), (3, 2, 1), (3, 1, 1)]), d.dim(8, 512)
    name = d.choice(["max_pool2d", "average_pool2d"])
    x = d.data([*d.image(d.size(15, 23) / channels), channels], d.choice(LAYER))
    return images(
        f"{name} size {size} stride {stride} padding {padding}",
        [x],
        after(getattr(tn, name), Pooling((size, size, stride, stride, padding, padding))),
        1,
        after(getattr(F, name.replace("average", "avg")), size, stride, padding),
    )
