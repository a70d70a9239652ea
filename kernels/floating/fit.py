"""The coefficients of erfinv.float.c: erfinv(x) / x, as a function of w = -log(1 - x^2)."""

import mpmath as mp

from kernels.fit.remez import Function, show


def quotient(w: mp.mpf) -> mp.mpf:
    x = mp.sqrt(-mp.expm1(-w))
    return mp.erfinv(x) / x


def show_relative(name: str, function: Function, half_width: float, terms: int, bits: int) -> None:
    show(name, function, lambda t: 1 / function(t), -half_width, half_width, terms, bits)


show_relative("central", lambda t: quotient(t + 2.5), 2.5, 10, 24)
show_relative("tail", lambda t: quotient((t + 3.125) ** 2), 0.89, 10, 24)
show_relative("central", lambda t: quotient(t + 3.125), 3.125, 24, 53)
show_relative("tail", lambda t: quotient((t + 4.25) ** 2), 1.76, 30, 53)
