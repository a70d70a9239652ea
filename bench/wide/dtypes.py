"""PyTorch's dtypes under Tenon's names."""

import torch

f16, bf16, f32, f64 = torch.float16, torch.bfloat16, torch.float32, torch.float64
u8, i8, i16, i32, i64 = torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64
c64, c128 = torch.complex64, torch.complex128

# What families choose from. A dtype that is repeated is drawn more often.
WIDE = [f32] * 5 + [f64]
LAYER = [f32] * 6 + [bf16, f16]
FLOATS = LAYER + [f64]
REAL = FLOATS + [i32, i64]


def short(dtype: torch.dtype) -> str:
    name = str(dtype).removeprefix("torch.").replace("complex", "c")
    return name.replace("float", "f").replace("uint", "u").replace("int", "i")
