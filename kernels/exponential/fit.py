"""Fits the tables of exp.h, log.h, logistic.h and pow.float.c."""

import mpmath as mp

from kernels.fit.remez import show

HALF_LN2 = float(mp.ln2 / 2) * 1.001
ROOT_2 = float(mp.sqrt(2))

for terms, bits in [(5, 24), (10, 53)]:
    show(
        "exp_tail",
        lambda r: (mp.expm1(r) - r) / r**2,
        lambda r: r**2 / mp.exp(r),
        -HALF_LN2,
        HALF_LN2,
        terms,
        bits,
    )
show(
    "log_tail",
    lambda r: (mp.log1p(r) - r) / r**2,
    lambda r: r**2 / mp.log1p(r),
    1 / ROOT_2 - 1,
    ROOT_2 - 1,
    9,
    24,
)
show(
    "log_tail",
    lambda z: (2 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 2) / z,
    lambda z: z / 2,
    0,
    ((ROOT_2 - 1) / (ROOT_2 + 1)) ** 2,
    7,
    53,
)
for terms, bits in [(2, 24), (5, 53)]:
    show(
        "coth_tail",
        lambda z: (mp.sqrt(z) * mp.coth(mp.sqrt(z) / 2) - 2) / z,
        lambda z: z * mp.sqrt(z) / 2,
        0,
        HALF_LN2**2,
        terms,
        bits,
    )
show(
    "log2_series",
    lambda z: 2 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z) / mp.ln2,
    lambda z: mp.ln2 / 2,
    0,
    ((ROOT_2 - 1) / (ROOT_2 + 1)) ** 2,
    5,
    53,
)
show("exp2_tail", lambda r: (2**r - 1) / r, lambda r: r / 2**r, -0.5, 0.5, 7, 53)


def show_paired(log_terms: int, exp_terms: int, precision: int) -> None:
    with mp.workprec(precision):
        ln2 = +mp.ln2
    slope = mp.fdiv(2, mp.mpf(mp.ln2), prec=precision)
    show(
        "log2_rest",
        lambda z: 2 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z) / mp.ln2 - slope,
        mp.sqrt,
        0,
        ((ROOT_2 - 1) / (ROOT_2 + 1)) ** 2,
        log_terms,
        precision,
    )
    show(
        "exp2_rest",
        lambda r: (2**r - 1 - ln2 * r) / r**2,
        lambda r: r**2 / 2**r,
        -0.5,
        0.5,
        exp_terms,
        precision,
    )


show_paired(4, 5, 24)
show_paired(9, 10, 53)
