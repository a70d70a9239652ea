"""Linear algebra: batches of small matrices, and single factorizations."""

import ctypes as C
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..binding import Handle, tn
from ..case import Case, Op, after, family
from ..draw import Draw
from ..dtypes import c128, f32, f64


def regular(d: Draw, dims: list[int], dtype: torch.dtype) -> Tensor:
    """Well-conditioned, with a determinant near 1 and rows in an order that needs pivoting."""
    side = dims[-1]
    x = d.data([*dims, side], dtype, -1, 1) / (2 * side**0.5) + torch.eye(side)
    return x.take_along_dim(torch.rand(dims).argsort()[..., None], -2)


def same_everywhere(own: str, theirs: str, operands: list[Tensor], tenon: Op | None = None) -> Case:
    """A function that the three peers all have under one name."""
    return Case(
        own,
        operands,
        tenon or getattr(tn, own),
        getattr(torch.linalg, theirs),
        getattr(np.linalg, theirs),
        jax=lambda jax, *xs: getattr(jax.numpy.linalg, theirs)(*xs),
    )


def solver(d: Draw, name: str, a: Tensor) -> Case:
    if name == "solve":
        return same_everywhere(
            name, name, [a, d.data([*a.shape[:-1], d.choice([1, 1, 4])], a.dtype)]
        )
    if name == "cholesky":
        return same_everywhere(name, name, [a @ a.mH], after(tn.cholesky, 0))
    return same_everywhere(name, {"inverse": "inv", "determinant": "det"}[name], [a])


def with_outputs(name: str, order: list[int]) -> Op:
    """Tenon's results, in the order in which the peers return them."""

    def call(x: Handle) -> Any:
        outputs = [Handle() for _ in order[1:]]
        results = [getattr(tn, name)(x, *map(C.byref, outputs)), *outputs]
        return [results[i] for i in order]

    return call


@family(group="linalg_batched")
def small_matrices(d: Draw) -> Case:
    dims = [d.dim(1000, 16000), round(d.size(1, 4))]
    name = d.choice(["solve", "inverse", "cholesky", "determinant"])
    return solver(d, name, regular(d, dims, d.choice([f32, f64])))


@family(group="linalg")
def factorization(d: Draw) -> Case:
    side, dtype = d.near(d.size(6, 11)), d.choice([f32, f32, f64, f64, f64, c128])
    name = d.choice(["solve", "inverse", "cholesky", "qr", "eigh", "svd"])
    if name in ("solve", "inverse", "cholesky"):
        return solver(d, name, regular(d, [side], dtype))
    a = d.data([side, side], dtype)
    if name == "qr":
        case = same_everywhere(name, name, [a], with_outputs(name, [1, 0]))
        case.invariants = lambda q, r: (q @ r, q.mH @ q + 1, r.tril(-1))
    elif name == "eigh":
        case = same_everywhere(name, name, [a + a.mH], with_outputs(name, [0, 1]))
        case.invariants = lambda values, v: (values, v * values @ v.mH)
    else:
        case = same_everywhere(name, name, [a], with_outputs(name, [1, 0, 2]))
        case.invariants = lambda u, values, vh: (values, u * values @ vh)
    return case
