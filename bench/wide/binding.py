"""Tenon, through ctypes. Arguments other than C ints and handles are passed as ctypes values."""

import ctypes as C
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from .dtypes import bf16, c64, c128, f16, f32, f64, i8, i16, i32, i64, u8

CODES = {torch.bool: 0, i8: 1, i16: 2, i32: 3, i64: 4, u8: 5}  # tn_dtype
CODES |= {f16: 9, bf16: 10, f32: 11, f64: 12, c64: 13, c128: 14}
QI8, QU8, QI32, TN_CAUSAL, TN_MOMENTUM = 15, 16, 19, 256, 2
OPTIMIZERS: list[Any] = []  # those of the current case, since no scope frees them


class Handle(C.c_void_p):
    pass


class Shape(C.Structure):
    _fields_ = [("rank", C.c_int64), ("dims", C.c_int64 * 12)]


class Axes(C.Structure):
    _fields_ = [("count", C.c_int32), ("axes", C.c_int32 * 12)]


class Convolution(C.Structure):  # strides, paddings, dilations, groups
    _fields_ = [("numbers", C.c_int32 * 7), ("reserved", C.c_void_p * 4)]


class Pooling(C.Structure):  # sizes, strides, paddings, dilations, flags
    _fields_ = [("numbers", C.c_int32 * 9), ("reserved", C.c_void_p * 4)]


class Library:
    """`tn.add` is `tn_add`. A function that RESULTS does not list returns a handle."""

    RESULTS = {
        "shape_of": Shape,
        "dtype_of": C.c_int,
        "error_message": C.c_char_p,
        "isa": C.c_char_p,
    }

    def open_library(self, path: Path) -> None:
        self.library = C.PyDLL(str(path.resolve()))

    def __getattr__(self, name: str) -> Any:
        function = self.library["tn_" + name]
        function.restype = self.RESULTS.get(name, Handle)
        setattr(self, name, function)
        return function


tn = Library()


def to_shape(dims: Sequence[int]) -> Shape:
    return Shape(len(dims), tuple(dims))


def array(handles: Sequence[Handle | None]) -> tuple[Any, C.c_size_t]:
    return (Handle * len(handles))(*handles), C.c_size_t(len(handles))


def wrap(x: Tensor) -> Any:
    """Shares a dense tensor's memory with Tenon. A sparse one is copied."""
    if x.is_sparse_csr:
        x = x.to_sparse_coo()
        return tn.sparse(wrap(x.indices().T), wrap(x.values()), to_shape(x.shape))
    strides = (C.c_int64 * 12)(*x.stride())
    return tn.wrap(CODES[x.dtype], to_shape(x.shape), strides, C.c_void_p(x.data_ptr()), None, None)


def read(handle: Handle) -> Tensor:
    dense = tn.to_dense(handle)
    shape, dtypes = tn.shape_of(dense), {code: dtype for dtype, code in CODES.items()} | {QI32: i32}
    x = torch.empty(shape.dims[: shape.rank], dtype=dtypes[tn.dtype_of(dense)])
    tn.read(dense, C.c_void_p(x.data_ptr()), C.c_size_t(x.nbytes))
    return x
