"""Fits the tail of the normal distribution, for gelu."""

import mpmath as mp

from kernels.fit.remez import show


def show_normal_tail(pivot: int, limit: float, terms: int, bits: int) -> None:
    def scaled_tail(u: mp.mpf) -> mp.mpf:
        a = pivot * (1 + u) / (1 - u)
        return (a + pivot) * mp.exp(a * a / 2) * mp.ncdf(-a)

    high = (limit - pivot) / (limit + pivot)
    show("normal_tail", scaled_tail, lambda u: 1 / scaled_tail(u), -1, high, terms, bits)


show_normal_tail(3, 15, 9, 24)
show_normal_tail(4, 38.7, 23, 53)
