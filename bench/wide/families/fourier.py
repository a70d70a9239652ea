"""Fourier transforms of 64 to 2^20 points: single and batched, of smooth and of prime lengths."""

import ctypes as C
import math

import scipy.fft
import torch

from ..binding import Axes, tn
from ..case import Case, after, family
from ..draw import Draw
from ..dtypes import f32, f64

MOST_POINTS = 2**21  # in a batch


def smooth_length(d: Draw, size: float) -> int:
    """A power of two, or else a product of 2, 3, 5 and 7."""
    if d.nice:
        return 1 << round(math.log2(size))
    length = 1
    while length * 2 <= size:
        length *= d.choice([factor for factor in (2, 2, 3, 5, 7) if length * factor <= size * 1.4])
    return length


def prime_length(size: float) -> int:
    length = int(size) | 1
    while any(length % divisor == 0 for divisor in range(3, math.isqrt(length) + 1, 2)):
        length += 2
    return length


def transform(d: Draw, batch: list[int], length: int) -> Case:
    name, real = d.choice(["fft", "ifft", "rfft", "irfft"]), d.choice([f32, f64])
    x = d.data([*batch, length], real if name.endswith("rfft") else real.to_complex())
    lengths = [length] * (name == "irfft")
    return Case(
        f"{name} {length}",
        [torch.fft.rfft(x) if lengths else x],
        after(getattr(tn, name), Axes(1, (-1,)), *map(C.c_int64, lengths)),
        after(getattr(torch.fft, name), *lengths),
        scipy=lambda x: getattr(scipy.fft, name)(x, *lengths, workers=torch.get_num_threads()),
    )


@family(group="fourier")
def fft_smooth(d: Draw) -> Case:
    return transform(d, [], smooth_length(d, d.size(6, 20)))


@family(group="fourier")
def fft_prime(d: Draw) -> Case:
    return transform(d, [], prime_length(d.size(6, 20)))


@family(group="fourier")
def fft_batch_smooth(d: Draw) -> Case:
    length = smooth_length(d, d.size(6, 17))
    return transform(d, [d.dim(4, MOST_POINTS / length)], length)


@family(group="fourier")
def fft_batch_prime(d: Draw) -> Case:
    length = prime_length(d.size(6, 17))
    return transform(d, [d.dim(4, MOST_POINTS / 4 / length)], length)
