/* Steps for linear algebra and for contractions. */
#include <stdio.h>

#include "api.h"

static const struct {
    const char *name;
    tn_tensor *(*call)(tn_tensor *, tn_tensor **);
} with_output[] = {ROW(log_determinant), ROW(qr), ROW(qr_complete), ROW(eigh)};

static const struct {
    const char *name;
    tn_tensor *(*call)(tn_tensor *, tn_tensor **, tn_tensor **);
} with_two_outputs[] = {ROW(svd), ROW(svd_complete)};

static void factorize(tn_tensor *a) {
    tn_tensor *outputs[2] = {a, a}, *first;
    const size_t count = below(3);
    if (count == 2 || below(3) == 0) {
        const unsigned i = below(COUNT_OF(with_two_outputs));
        first =
            with_two_outputs[i].call(a, count == 2 ? &outputs[1] : NULL, count ? outputs : NULL);
        made(with_two_outputs[i].name, first);
    } else {
        const unsigned i = below(COUNT_OF(with_output));
        first = with_output[i].call(a, count ? outputs : NULL);
        made(with_output[i].name, first);
    }
    filled(first != NULL, outputs, count);
}

void step_linalg(tn_tensor *x) {
    const int64_t side = dimension();
    tn_tensor *a =
        below(2) ? x : beside(x, below(2) ? TN_SHAPE(side, side) : TN_SHAPE(2, side, side));
    tn_tensor *b = below(2) ? like(a) : beside(a, TN_SHAPE(size_along(a, -2)));
    switch (below(15)) {
    case 0: MAKE(cholesky, a, flags(TN_UPPER)); break;
    case 1: MAKE(solve, a, b); break;
    case 2: MAKE(solve_triangular, a, b, flags(TN_UPPER | TN_UNIT_DIAGONAL)); break;
    case 3: MAKE(least_squares, a, b); break;
    case 4: MAKE(inverse, a); break;
    case 5: MAKE(pseudo_inverse, a, fraction()); break;
    case 6: MAKE(matrix_rank, a, fraction()); break;
    case 7: MAKE(determinant, a); break;
    case 8: MAKE(matrix_power, a, integer()); break;
    case 9: MAKE(norm, x, axes(), number(), flags(TN_KEEP_DIMS)); break;
    case 10:
        MAKE(matrix_norm, a, below(4) ? (int)below(5) - 2 : number(), flags(TN_KEEP_DIMS));
        break;
    case 11: MAKE(nuclear_norm, a, flags(TN_KEEP_DIMS)); break;
    default: factorize(a);
    }
}

static void einsum(tn_tensor *x) {
    static const char *const pieces[] = {"i", "j", "K", "...", ",", "->", " ", ".", "\xe9"};
    const tensor_list list = operands_like(x);
    char equation[128] = "";
    int length = 0;
    for (size_t term = 0; term <= list.count; term++) {
        if (term == list.count && below(2)) break;
        const char *start = term == list.count ? "->" : term ? "," : "";
        length += snprintf(equation + length, 8, "%s%s", start, below(4) ? "..." : "");
        for (unsigned labels = below(4); labels; labels--)
            length +=
                snprintf(equation + length, 4, "%s", rarely() ? PICK(pieces) : pieces[below(3)]);
    }
    MAKE(einsum, equation, list.at, list.count);
}

void step_contraction(tn_tensor *x) {
    switch (below(6)) {
    case 0: MAKE(diagonal, x, integer()); break;
    case 1: MAKE(vector_dot, x, like(x), axis()); break;
    case 2: MAKE(cross_along, x, like(x), axis()); break;
    case 3: MAKE(outer, x, like(x)); break;
    default: einsum(x);
    }
}
