"""Comparing Tenon's results with PyTorch's."""

import ctypes as C
from typing import Any

import torch
from torch import Tensor

from .binding import read, tn
from .case import Case
from .contenders import bind_tenon, bind_torch, duplicate
from .dtypes import bf16, c128, f16, f32, f64

TOLERANCES = {f16: 1e-2, bf16: 5e-2, f32: 1e-3, f64: 1e-9}


def widened(x: Tensor, dtype: torch.dtype = f32) -> Tensor:
    if x.is_complex():
        return x.to(c128) if dtype == f64 else x
    return x.to(dtype) if x.is_floating_point() and x.itemsize < dtype.itemsize else x


def listed(result: Any) -> list[Any]:
    return list(result) if isinstance(result, (tuple, list, C.Array)) else [result]


def agrees(case: Case, got: Tensor, want: Tensor) -> bool:
    """Integers are equal. Floats are near, measured by their own size and the mean one."""
    want = want.detach().to_dense()
    if got.shape != want.shape:
        return False
    if case.summary:
        got, want = case.summary(got), case.summary(want)
    if got.is_complex():
        got, want = (torch.view_as_real(x.resolve_conj()) for x in (got, want))
    if not got.is_floating_point():
        return torch.equal(got, want)
    tolerance, want = TOLERANCES[got.dtype], widened(want.to(got.dtype))
    floor = tolerance * want.abs().nan_to_num_(0, 0).mean().item()
    return torch.allclose(widened(got), want, tolerance, floor, equal_nan=True)


def check(case: Case, seed: Tensor | None) -> bool:
    """Compares with PyTorch in at least f32. Its long f32 sums drift, so f64 has the last word."""

    def operands(dtype: torch.dtype) -> list[Tensor]:
        return [widened(duplicate(x) if case.stateful else x, dtype) for x in case.operands]

    def compared(results: list[Tensor]) -> list[Tensor]:
        return listed(case.invariants(*results)) if case.invariants else results

    own = operands(f16)  # Tenon only borrows their memory
    got = listed(bind_tenon(case, seed, own)())
    for dtype in () if tn.error_message() else (f32, f64):
        wide_seed = None if seed is None else widened(seed, dtype)
        want = listed(bind_torch(case, case.torch, [], wide_seed, operands(dtype))())
        pairs = zip(compared([read(x) for x in got]), compared(want), strict=True)
        if all(agrees(case, x, y) for x, y in pairs):
            return True
    return False
