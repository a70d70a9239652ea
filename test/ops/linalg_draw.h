/* Well-conditioned matrices whose singular value decomposition is known, since they are made from
 * it. The references work from those factors, so their bounds include the operand's own rounding.
 */
#ifndef TEST_OPS_LINALG_DRAW_H
#define TEST_OPS_LINALG_DRAW_H

#include "test/harness/harness.h"

enum { LINALG_DTYPES = ONLY(TN_F32) | ONLY(TN_F64) | COMPLEXES };

/* Of the last operand that was drawn: u [count, m, k], values [count, k] and v [count, n, k]. */
static struct {
    tn_shape batch;
    int64_t count, m, n, k;
    Value *u, *v, *values;
} drawn;

static inline Value *values_for(int64_t count) { return host_alloc((size_t)count * sizeof(Value)); }

static inline Value draw_element(Trial *t) {
    const Real re = draw_real(t, -1, 1);
    return among(t->dtype, COMPLEXES) ? complex_value(re, draw_real(t, -1, 1)) : re;
}

/* Sizes on both sides of the limit for one matrix to a lane, and an empty side in round 1. */
static inline void draw_sides(Trial *t, bool is_square) {
    const int64_t longest = t->size == TINY ? 3 : t->round % 2 ? 26 : 7;
    const int64_t shortest = longest == 26 ? 12 : t->size == TINY && t->round > 1 ? 2 : 1;
    drawn.m = t->size == LARGE ? (t->round % 2 ? 35 : 3) : draw_integer(t, shortest, longest);
    drawn.n = is_square          ? drawn.m
              : t->size == LARGE ? drawn.m - 1
                                 : draw_integer(t, shortest, longest);
    if (t->size != LARGE && t->round == 1) drawn.m = 0;
    if (t->size != LARGE && t->round == 1 && (is_square || one_in(t, 2))) drawn.n = 0;
    drawn.k = drawn.m < drawn.n ? drawn.m : drawn.n;
    drawn.batch = t->size == LARGE ? TN_SHAPE(t->round % 2 ? 9 : 2501)
                  : one_in(t, 3)   ? TN_SCALAR
                  : longest == 7   ? TN_SHAPE(draw_integer(t, 1, 3), draw_integer(t, 1, 7))
                                   : TN_SHAPE(draw_integer(t, 1, 2));
    drawn.count = count_of_shape(drawn.batch);
}

/* Orthonormal columns, by Gram-Schmidt twice over. */
static inline Value *draw_bases(Trial *t, int64_t rows) {
    const int64_t k = drawn.k;
    Value *all = values_for(drawn.count * rows * k);
    for (int64_t column = 0; column < drawn.count * k; column++) {
        const int64_t j = column % k;
        Value *q = all + column / k * rows * k;
        for (int64_t i = 0; i < rows; i++) q[i * k + j] = draw_element(t);
        for (int64_t earlier = 0; earlier < 2 * j; earlier++) {
            Value dot = 0;
            for (int64_t i = 0; i < rows; i++) dot += conjl(q[i * k + earlier % j]) * q[i * k + j];
            for (int64_t i = 0; i < rows; i++) q[i * k + j] -= dot * q[i * k + earlier % j];
        }
        Real squares = 0;
        for (int64_t i = 0; i < rows; i++) squares += creall(conjl(q[i * k + j]) * q[i * k + j]);
        for (int64_t i = 0; i < rows; i++) q[i * k + j] /= sqrtl(squares);
    }
    return all;
}

/* Fills `out` with left diag(values^power) right^H, for a power of -1, 0 or 1. */
static inline void compose(Value *out, const Value *left, int64_t rows, int power,
                           const Value *right, int64_t columns) {
    for (int64_t at = 0; at < drawn.count * rows * columns; at++) {
        const int64_t matrix = at / (rows * columns);
        const Value *row = left + at / columns * drawn.k;
        const Value *column = right + (matrix * columns + at % columns) * drawn.k;
        out[at] = 0;
        for (int64_t i = 0; i < drawn.k; i++) {
            const Real value = creall(drawn.values[matrix * drawn.k + i]);
            out[at] += row[i] * conjl(column[i]) * (power > 0 ? value : power < 0 ? 1 / value : 1);
        }
    }
}

static inline tn_shape in_batch(tn_shape sides) { return joined_dims(drawn.batch, sides); }

static inline Array *draw_matrices(Trial *t) {
    Array *a = draw_operand(t, t->dtype, in_batch(TN_SHAPE(drawn.m, drawn.n)));
    a->holds_indices = true; /* or the harness would repeat a row, and make it singular */
    return a;
}

static inline void round_operand(Array *a) {
    for (int64_t i = 0; i < a->count; i++) a->at[i] = round_in(a->dtype, a->at[i]);
}

/* The values fall evenly from about 2 to about 1. A Hermitian matrix is positive definite, and its
 * upper triangle stays as draw_operand left it, since nothing may read that. */
static inline Array *draw_decomposed(Trial *t, bool is_square, bool is_hermitian) {
    draw_sides(t, is_square);
    drawn.u = draw_bases(t, drawn.m);
    drawn.v = is_hermitian ? drawn.u : draw_bases(t, drawn.n);
    drawn.values = values_for(drawn.count * drawn.k);
    for (int64_t i = 0; i < drawn.count * drawn.k; i++)
        drawn.values[i] = 2 - (1.25L * (Real)(i % drawn.k) + draw_real(t, 0, 0.1)) / (Real)drawn.k;
    Array *a = draw_matrices(t);
    Value *whole = values_for(a->count);
    compose(whole, drawn.u, drawn.m, 1, drawn.v, drawn.n);
    for (int64_t i = 0; i < a->count; i++)
        if (!is_hermitian || i % drawn.n <= i / drawn.n % drawn.m) a->at[i] = whole[i];
    round_operand(a);
    return a;
}

static inline void draw_square(Trial *t) { draw_decomposed(t, true, false); }
static inline void draw_rectangular(Trial *t) { draw_decomposed(t, false, false); }

/* A result whose errors are relative to one magnitude for all its elements. */
static inline Array *add_normwise(Trial *t, tn_dtype dtype, tn_shape shape, Real magnitude) {
    Array *result = add_summed_result(t, dtype, shape);
    for (int64_t i = 0; i < result->count; i++) result->magnitude[i] = magnitude;
    return result;
}

static inline void refuse_vectors(Trial *t) {
    REFUSES(call_op(t, (tn_tensor *[]){ONES(TN_F32, 3), ONES(TN_F32, 3)}), TN_ERROR_SHAPE,
            "[3] has fewer than two axes");
}

static inline void refuse_oblongs(Trial *t) {
    refuse_vectors(t);
    REFUSES(call_op(t, (tn_tensor *[]){ONES(TN_F32, 2, 3), ONES(TN_F32, 2, 3)}), TN_ERROR_SHAPE,
            "the matrices of [2, 3] are not square");
}

#define LINALG_RECORD(op, drawer, refuser, bound)                                                  \
    {                                                                                              \
        .name = #op, .dtypes = LINALG_DTYPES, .draw = (drawer), .call = call_##op,                 \
        .reference = reference_##op, .refusals = (refuser), .ulps = (bound),                       \
        .gradient = DIFFERENTIABLE                                                                 \
    }

#endif
