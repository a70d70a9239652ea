"""The rest of a training step: losses, random numbers, clipping and optimizers."""

import ctypes as C
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..binding import CODES, OPTIMIZERS, TN_MOMENTUM, Axes, Handle, array, tn, to_shape
from ..case import Case, Op, after, family
from ..draw import Draw
from ..dtypes import FLOATS, WIDE, bf16

RNG = np.random.default_rng(0)


@family(backward=0.6)
def loss(d: Draw) -> Case:
    size, dtype = d.size(15, 23), d.choice([*WIDE, bf16])
    if d.random() < 0.5:
        classes = d.dim(4, min(50000, size / 4))
        x = d.data([d.near(size / classes), classes], dtype)
        return Case(
            "cross_entropy",
            [x, torch.randint(classes, x.shape[:1])],
            tn.cross_entropy,
            F.cross_entropy,
        )
    dims = d.shape(size, 2)
    name, theirs = d.choice(
        [
            ("mean_squared_error", "mse_loss"),
            ("huber_loss", "huber_loss"),
            ("binary_cross_entropy", "binary_cross_entropy_with_logits"),
        ]
    )
    tenon = after(tn.huber_loss, C.c_double(1)) if name == "huber_loss" else getattr(tn, name)
    return Case(name, [d.data(dims, dtype), d.data(dims, dtype, 0, 1)], tenon, getattr(F, theirs))


@family(backward=0.2)
def noise(d: Draw) -> Case:
    def moments(x: Tensor) -> Tensor:  # rounded to bf16 for its loose tolerance
        x = x.float()
        return torch.stack([x.abs().mean(), x.std(), 4 * (x == 0).float().mean()]).to(bf16)

    name = "dropout" if d.backward else d.choice(["dropout", "uniform", "normal"])
    x, stream = d.data(d.shape(d.size(15, 23)), d.choice(FLOATS)), (C.c_uint64 * 2)(1, 0)
    if name == "dropout":
        p = d.choice([0.1, 0.5])
        return Case(
            f"dropout {p}",
            [x],
            after(tn.dropout, C.c_double(p), stream),
            after(F.dropout, p),
            summary=moments,
        )
    tenon = partial(
        getattr(tn, f"random_{name}"),
        stream,
        CODES[x.dtype],
        to_shape(x.shape),
        *map(C.c_double, (0, 1)),
    )
    pytorch, numpy = (
        (torch.rand_like, RNG.random)
        if name == "uniform"
        else (torch.randn_like, RNG.standard_normal)
    )
    return Case(
        f"{name} like",
        [x],
        lambda _: tenon(),
        pytorch,
        (lambda x: numpy(x.shape, x.dtype)) if x.dtype in WIDE else None,
        summary=moments,
    )


def parameters(d: Draw, size: float, dtype: torch.dtype) -> list[Tensor]:
    """The weights and biases of a few equal layers."""
    layers = d.choice([1, 2, 8])
    rows = d.dim((size / layers) ** 0.5 / 2, (size / layers) ** 0.5 * 2)
    columns = d.near(size / layers / rows)
    return [d.data(dims, dtype) for dims in ([rows, columns], [columns]) for _ in range(layers)]


@family()
def clip(d: Draw) -> Case:
    name, dtype = (
        d.choice(["value", "norm"] + ["global_norm"] * (not d.backward)),
        d.choice([*WIDE, bf16]),
    )
    low, high = (tn.num(C.c_double(bound)) for bound in (-1, 1))
    if name == "global_norm":

        def tenon(*xs: Handle) -> Any:
            tn.clip_by_global_norm(*array(xs), high, outputs := array(xs)[0])
            return outputs

        return Case(
            "by global norm",
            parameters(d, d.size(17), dtype),
            tenon,
            lambda *xs: torch._foreach_mul(
                xs, 1 / max(1, torch.stack(torch._foreach_norm(xs)).norm().item())
            ),
        )
    x = d.view(d.shape(d.size()), dtype)
    if name == "value":
        return Case(
            "by value",
            [x],
            after(tn.clip_by_value, low, high),
            after(torch.clamp, -1, 1),
            after(np.clip, -1, 1),
        )
    axes = d.choice([(x.ndim - 1,), tuple(range(x.ndim))])
    return Case(
        f"by norm axes {list(axes)}",
        [x],
        after(tn.clip_by_norm, high, Axes(len(axes), axes)),
        lambda x: x * torch.linalg.vector_norm(x, 2, axes, True).clamp(min=1).reciprocal(),
    )


@family()
def optimizer(d: Draw) -> Case:
    name, momentum = d.choice(
        [("SGD", 0), ("SGD", 0.9), ("Adam", 0), ("AdamW", 0), ("AdamW", 0), ("RMSprop", 0)]
    )
    weights = parameters(d, d.size(18, 23), d.choice(WIDE))
    count, gradients = len(weights), [d.data(x.shape, x.dtype) for x in weights]
    settings = {"foreach" if name == "RMSprop" else "fused": True} | (
        {"momentum": momentum} if momentum else {}
    )

    def tenon(*xs: Handle) -> Op:
        OPTIMIZERS.append(state := getattr(tn, name.lower())(*array(xs[:count]), C.c_double(0.5)))
        if momentum:
            tn.optimizer_set(state, TN_MOMENTUM, C.c_double(momentum))
        step = partial(tn.optimizer_step, state, *array(xs[count:]))
        return lambda: (step(), xs[:count])[1]

    def pytorch(*xs: Tensor) -> Op:
        for x, gradient in zip(xs[:count], xs[count:]):
            x.grad = gradient
        state = getattr(torch.optim, name)(xs[:count], 0.5, **settings)
        return lambda: (state.step(), xs[:count])[1]

    return Case(
        name + f" momentum {momentum}" * bool(momentum),
        weights + gradients,
        tenon,
        pytorch,
        stateful=True,
    )
