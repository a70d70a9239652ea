"""Matrix products."""

import ctypes as C
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..binding import QI8, QU8, tn, to_shape
from ..case import Case, family, via_f32
from ..draw import Draw
from ..dtypes import WIDE, bf16, f16, i8, i32, i64, u8


def product(
    d: Draw, a: Sequence[int], b: Sequence[int], dtype: torch.dtype, transposed: float = 0.3
) -> Case:
    """a @ b, where b is sometimes stored transposed, as PyTorch's weights are."""
    if d.random() < transposed:
        case = Case(
            "a @ transpose(b)",
            [d.data(a, dtype), d.data([*b[:-2], b[-1], b[-2]], dtype)],
            lambda a, b: tn.matmul(a, tn.transpose(b)),
            lambda a, b: a @ b.mT,
            lambda a, b: a @ b.mT,
            "y = Gemm<transB=1>(a, b)" * (len(a) == 2),
            2,
        )
    else:
        case = Case(
            "a @ b",
            [d.data(a, dtype), d.data(b, dtype)],
            tn.matmul,
            torch.matmul,
            np.matmul,
            "y = MatMul(a, b)",
            2,
        )
    if dtype not in WIDE:
        case.numpy = None  # it has only scalar loops for these
    if dtype in (f16, bf16):
        case.variants["via f32"] = (via_f32(case.torch), [])
    return case


def sides(d: Draw, low: int, high: int) -> tuple[list[int], list[int]]:
    side = d.size(low, high) ** (1 / 3)
    m, k = d.dim(side / 2.5, side * 2.5), d.dim(side / 2.5, side * 2.5)
    return [m, k], [k, d.near(side**3 / m / k)]


@family(backward=0.3)
def matmul(d: Draw) -> Case:
    return product(d, *sides(d, 19, 31), d.choice(WIDE))


@family(backward=0.1)
def matmul_skinny(d: Draw) -> Case:
    size = d.size(16, 24)
    k = d.dim(max(256, size / 4096), min(4096, size / 256))
    return product(
        d,
        [d.choice([1, d.dim(2, 32), d.dim(2, 32)]), k],
        [k, d.near(size / k)],
        d.choice(WIDE),
        0.5,
    )


@family(backward=0.3)
def matmul_batched(d: Draw) -> Case:
    m, k, n = (d.dim(side / 2, side * 2) for side in [d.dim(4, 160)] * 3)
    batch = max(2, d.near(d.size(15, 23) / (m * k + k * n + m * n)))
    return product(d, [batch, m, k], [batch, k, n], d.choice(WIDE))


@family()
def matmul_half_int(d: Draw) -> Case:
    dtype, (a, b) = d.choice([bf16, bf16, f16, f16, i8, i8, i32, i64]), sides(d, 19, 28)
    if d.random() < 0.4 and dtype not in (i32, i64):
        a, b = [d.dim(1, 32), d.near(b[0] * 6)], [d.near(b[0] * 6), d.near(b[1] * 6)]
    if dtype != i8:
        return product(d, a, b, dtype, 0.5)

    def quantized(x: Tensor) -> Any:  # a range in which each code stands for itself
        code, *bounds = (QU8, 0, 255) if x.dtype == u8 else (QI8, -128, 127)
        return tn.from_quantized(
            code, to_shape(x.shape), C.c_void_p(x.data_ptr()), *map(C.c_float, bounds)
        )

    return Case(
        "quantized a @ b",
        [d.data(a, u8, 0), d.data(b, i8)],
        tn.quantized_matmul,
        lambda a, b: (a.float() @ b.float()).int(),
        None,
        "y = MatMulInteger(a, b)",
        to_tenon=quantized,
        variants={"int_mm": (lambda a, b: torch._int_mm(a.view(i8), b), [])},
        summary=Tensor.float,
    )


@family()
def matmul_sparse(d: Draw) -> Case:
    width, per_row, dtype = d.choice([1] + [d.dim(8, 256)] * 5), d.dim(3, 64), d.choice(WIDE)
    rows = max(4 * per_row + 1, d.near(d.size(17, 26) / max(width, 16) / per_row))
    places = torch.randint(rows, [2, rows * per_row])
    a = torch.sparse_coo_tensor(
        places, d.data([rows * per_row], dtype), [rows, rows]
    ).to_sparse_csr()
    return Case(
        "sparse @ dense",
        [a, d.data([rows, width], dtype)],
        tn.matmul,
        torch.matmul,
        variants={
            "bag": (
                lambda a, b: F.embedding_bag(
                    a.col_indices(),
                    b,
                    a.crow_indices(),
                    mode="sum",
                    per_sample_weights=a.values(),
                    include_last_offset=True,
                ),
                [],
            )
        },
    )
