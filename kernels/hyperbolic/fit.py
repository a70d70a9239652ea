"""Fits the tables of tanh.float.c."""

import mpmath as mp

from kernels.fit.remez import show

for terms, bits in [(3, 24), (7, 53)]:
    show(
        "tanh_tail",
        lambda z: (mp.tanh(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        lambda z: z * mp.sqrt(z) / mp.tanh(mp.sqrt(z)),
        0,
        0.26**2,
        terms,
        bits,
    )
