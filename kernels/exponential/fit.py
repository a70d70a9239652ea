"""Fits the tables of exp.h, log.h, logistic.h and the files of pow."""

import struct

import mpmath as mp

from kernels.fit.remez import braced, rounded_to, show

HALF_LN2 = float(mp.ln2 / 2) * 1.001
ROOT_2 = float(mp.sqrt(2))


def exp_excess(r: mp.mpf) -> mp.mpf:
    return (mp.expm1(r) - r) / r**2


def log_excess(r: mp.mpf) -> mp.mpf:
    return (mp.log1p(r) - r) / r**2


for terms, bits in [(5, 24), (10, 53)]:
    show("exp_tail", exp_excess, lambda r: r**2 / mp.exp(r), -HALF_LN2, HALF_LN2, terms, bits)
show("log_tail", log_excess, lambda r: r**2 / mp.log1p(r), 1 / ROOT_2 - 1, ROOT_2 - 1, 9, 24)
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


def show_table(name: str, values: list[mp.mpf], bits: int) -> None:
    print(f"PICKED_TABLE {name}[] = {braced([rounded_to(bits, x) for x in values], bits)};")


def show_exp_steps() -> None:
    reach = HALF_LN2 / 16
    for count, precision in [(2, 24), (5, 53)]:
        show_table("exp_steps", [mp.mpf(2) ** (i / 16) for i in range(16)], precision)
        show("exp_step_tail", exp_excess, lambda r: r**2, -reach, reach, count, precision)


def show_log_steps(parts: int, count: int, precision: int) -> None:
    """Of the inverses near a part's middle, the one whose logarithm loses least by rounding."""

    def inverse_of(part: int) -> mp.mpf:
        if part in (0, parts - 1):
            return mp.mpf(1)
        middle = mp.mpf(1 if part < parts / 2 else 2) / (1 + (part + 0.5) / parts)
        unit = mp.ldexp(2, -precision)
        near = [rounded_to(precision, middle + i * unit) for i in range(-200, 201)]
        return min(near, key=lambda x: abs(rounded_to(precision, mp.log(x)) - mp.log(x)))

    inverses = [inverse_of(part) for part in range(parts)]
    show_table("step_inverses", inverses, precision)
    show_table("log_steps", [-mp.log(inverse) for inverse in inverses], precision)
    show("log_step_tail", log_excess, abs, -0.5 / parts, 1 / parts, count, precision)


def show_pow_tables() -> None:
    """Short inverses keep m * inverse - 1 nearly exact; short high parts add exactly to n."""
    (start,) = struct.unpack("I", struct.pack("f", 1 / ROOT_2))
    edges = struct.unpack("33f", struct.pack("33I", *(start + (i << 18) for i in range(33))))
    parts = list(zip(edges, edges[1:]))
    inverses = [
        mp.nint(2 / (low + high) * grid) / grid
        for low, high in parts
        for grid in [64 if low < 1 else 128]
    ]
    show_table("inverses", inverses, 24)
    for name, values, grid in [
        ("log2", [-mp.log(inverse, 2) for inverse in inverses], 2**16),
        ("exp2", [mp.mpf(2) ** (i / 32) for i in range(32)], 2**23),
    ]:
        highs = [mp.nint(value * grid) / grid for value in values]
        show_table(f"{name}_highs", highs, 24)
        show_table(f"{name}_lows", [value - high for value, high in zip(values, highs)], 24)
    reach = max(abs(m * inverse - 1) for part, inverse in zip(parts, inverses) for m in part)
    slope = mp.fdiv(1, mp.mpf(mp.ln2), prec=24)
    show("log2_near_one", lambda r: mp.log(1 + r, 2) / r - slope, abs, -reach, reach, 4, 24)
    reach = 1 / 64 + 32 * reach**2
    show("exp2_near_zero", lambda r: (2**r - 1) / r, abs, -reach, reach, 3, 24)


show_exp_steps()
show_log_steps(32, 3, 24)
show_log_steps(16, 9, 53)
show_pow_tables()
