"""Fits the tables of the special functions, and computes the quadrature rule."""

import mpmath as mp

from kernels.fit.piecewise import Piece, best_centre, fit_piece, show_odd_pieces, show_pieces
from kernels.fit.rational import show_ratio
from kernels.fit.remez import braced, show

ROOT_ORIGIN = 65 / 64  # around which the coefficients lose least by rounding
QUADRATURE_NODES = 24


def unweighted(_: mp.mpf) -> mp.mpf:
    return mp.mpf(1)


def scaled_erfc(x: mp.mpf) -> mp.mpf:
    return mp.exp(x * x) * mp.erfc(x)


def show_erfc_tail(pivot: int, limit: float, terms: int, bits: int) -> None:
    def x_of(t: mp.mpf) -> mp.mpf:
        return pivot * (1 + t) / (1 - t)

    show(
        "erfc_tail",
        lambda t: (1 / scaled_erfc(x_of(t)) - 1) / x_of(t) - 1.75,
        lambda t: (x_of(t) + 0.05) * scaled_erfc(x_of(t)),
        -1,
        (limit - pivot) / (limit + pivot),
        terms,
        bits,
    )


def stirling_tail(z: mp.mpf) -> mp.mpf:
    x = 1 / mp.sqrt(z)
    return x * (mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2)


def cotangent_tail(z: mp.mpf) -> mp.mpf:
    f = mp.sqrt(z)
    return (mp.pi * mp.cot(mp.pi * f) - 1 / f) / f


def atanh_tail(z: mp.mpf) -> mp.mpf:
    return (mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 1) / z


def log_gamma_piece(low: float, high: float) -> Piece:
    """Of what is left beside the logarithm's term, which gamma_pieces.h states."""
    if low == 0:
        return fit_piece(lambda x: mp.loggamma(1 + x), unweighted, 0, high, 0)
    if low == 56:
        return fit_piece(
            lambda x: mp.loggamma(x) - (x - 0.5) * mp.log(x) + (x - low), mp.loggamma, low, 384, 128
        )
    roots = {1, 2} & {low, high}
    centre = roots.pop() if roots else best_centre(mp.loggamma, low, high)
    return fit_piece(mp.loggamma, mp.loggamma, low, high, centre)


def show_gamma_tables(terms: tuple[int, int, int], digamma_degree: int, bits: int) -> None:
    tables = [
        ("log_gamma_near_two", lambda u: mp.loggamma(2 + u) / u, -0.5, 1),
        ("stirling_tail", stirling_tail, 0, 1 / 9),
        ("trigamma_tail", lambda r: mp.psi(1, 1 / r) / r, 0, 1),
    ]
    for (name, function, low, high), count in zip(tables, terms):
        show(name, function, unweighted, low, high, count, bits)
    show_ratio(
        "digamma",
        lambda x: x * (mp.log1p(x) - mp.digamma(x)),
        lambda x: 1 / (x * max(1, abs(mp.digamma(x)))),
        digamma_degree,
        bits,
    )


def show_gauss_legendre(count: int) -> None:
    guesses = [-mp.cos(mp.pi * (i + 0.75) / (count + 0.5)) for i in range(count)]
    roots = [mp.findroot(lambda x: mp.legendre(count, x), (g, g + 1e-5)) for g in guesses]
    weights = [(1 - x * x) / (count * mp.legendre(count - 1, x)) ** 2 for x in roots]
    print(f"static const double quadrature_nodes[] = {braced((1 + x) / 2 for x in roots)};")
    print(f"static const double quadrature_weights[] = {braced(weights)};")


for erf_terms, erf_bits in [(6, 24), (12, 53)]:
    show(
        "erf_tail",
        lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1,
        lambda z: mp.sqrt(z) / mp.erf(mp.sqrt(z)),
        0,
        1,
        erf_terms,
        erf_bits,
    )
show(
    "erfc_root",
    lambda t: mp.erfc(ROOT_ORIGIN + t) ** 0.25,
    lambda t: 4 * mp.erfc(ROOT_ORIGIN + t) ** 0.75,
    1 - ROOT_ORIGIN,
    4 - ROOT_ORIGIN,
    8,
    24,
)
show_odd_pieces("erf_pieces", mp.erf, adds_to_x=True)
show_erfc_tail(2, 10.1, 11, 24)
show_erfc_tail(3, 27.3, 24, 53)
show_gamma_tables((10, 3, 8), 3, 24)
show_gamma_tables((20, 10, 22), 8, 53)
show_pieces("log_gamma_pieces", -2, log_gamma_piece)
show("digamma_tail", lambda r: (-mp.log(r) - mp.digamma(1 / r)) / r, unweighted, 0, 1, 22, 53)
show("sinc_of_square", lambda z: mp.sincpi(mp.sqrt(z)), unweighted, 0, 0.25, 9, 53)
show("cotangent_tail", cotangent_tail, unweighted, 0, 0.25, 14, 53)
show("atanh_tail", atanh_tail, unweighted, 0, 0.25, 14, 53)
show("exp_excess", lambda s: (mp.expm1(s) - s) / s**2, unweighted, -2.25, 1.5, 16, 53)
show("log_gamma_near_one", lambda a: mp.loggamma(1 + a) / a, unweighted, 0, 0.5, 16, 53)
show("log_gamma_past_terms", lambda a: mp.loggamma(a + 37), unweighted, 0, 32, 13, 53)
show_gauss_legendre(QUADRATURE_NODES)
