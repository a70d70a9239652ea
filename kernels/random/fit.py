"""Fits the table of this family."""

import mpmath as mp

from kernels.fit.remez import show

for terms, bits in [(5, 24), (9, 53)]:
    show(
        "sine_series",
        lambda z: 2 * mp.pi * mp.sinc(2 * mp.pi * mp.sqrt(z)),
        lambda z: 1 / (2 * mp.pi * mp.sinc(2 * mp.pi * mp.sqrt(z))),
        0,
        1 / 16,
        terms,
        bits,
    )
