/* Seeded draws of numbers, shapes, axes and operands. */
#include "internal.h"

enum { TINY_LENGTH = 3, MODEST_ELEMENTS = 400, LONG_AXIS = 1031, LARGE_ELEMENTS = 140000 };
enum { LEAST_RANK_ROUND, EMPTY_ROUND, LONG_ROUND };

/* SplitMix64. */
uint64_t draw_bits(Trial *t) {
    uint64_t bits = t->random_state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

int64_t draw_integer(Trial *t, int64_t low, int64_t high) {
    if (high < low) FAIL("cannot draw from [%" PRId64 ", %" PRId64 "]", low, high);
    return low + (int64_t)(draw_bits(t) % (uint64_t)(high - low + 1));
}

Real draw_real(Trial *t, Real low, Real high) {
    return low + (high - low) * (int64_t)(draw_bits(t) >> 1) * 0x1p-63L;
}

bool one_in(Trial *t, int n) { return (uint32_t)draw_bits(t) % (uint32_t)n == 0; }

Layout draw_layout(Trial *t) { return (Layout)draw_integer(t, OWNED, MIXED - 1); }

/* A length of at most `room`, often beside a multiple of a vector's width. */
static int64_t draw_length(Trial *t, int64_t room) {
    static const int64_t lengths[] = {1, 2, 3, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 33, 64, 67, 130};
    if (t->size == TINY) return one_in(t, 6) ? 1 : draw_integer(t, 2, TINY_LENGTH);
    int64_t length = lengths[draw_integer(t, 0, COUNT_OF(lengths) - 1)];
    return length <= room ? length : draw_integer(t, 1, room);
}

tn_shape draw_filled_shape(Trial *t, int least_rank, int most_rank) {
    bool stretched = t->size == LARGE || (t->size == MODEST && t->round == LONG_ROUND);
    tn_shape shape = {least_rank, {0}};
    if (t->round != LEAST_RANK_ROUND || stretched)
        shape.rank = draw_integer(t, least_rank == 0 && most_rank > 0 ? 1 : least_rank, most_rank);

    int64_t room = t->size == LARGE ? LARGE_ELEMENTS : stretched ? 2 : MODEST_ELEMENTS;
    tn_axes order = draw_order(t, shape);
    for (int i = 0; i < shape.rank; i++) {
        int64_t length = draw_length(t, room);
        if (stretched && i == shape.rank - 1) length = t->size == LARGE ? room | 1 : LONG_AXIS;
        shape.dims[plain_axis(shape, order.axes[i])] = length;
        room /= length;
    }
    return shape;
}

tn_shape draw_shape(Trial *t, int least_rank, int most_rank) {
    tn_shape shape = draw_filled_shape(t, least_rank, most_rank);
    if (t->size != LARGE && t->round == EMPTY_ROUND && shape.rank > 0)
        shape.dims[draw_integer(t, 0, shape.rank - 1)] = 0;
    return shape;
}

tn_shape draw_broadcastable(Trial *t, tn_shape shape) {
    if (one_in(t, 3)) return shape;
    if (one_in(t, 2)) shape = dims_between(shape, draw_integer(t, 0, shape.rank), shape.rank);
    for (int i = 0; i < shape.rank; i++)
        if (one_in(t, 3)) shape.dims[i] = 1;
    return shape;
}

int draw_axis(Trial *t, tn_shape shape) {
    return (int)draw_integer(t, -shape.rank, shape.rank - 1);
}

tn_axes draw_order(Trial *t, tn_shape shape) {
    tn_axes order = {(int32_t)shape.rank, {0}};
    for (int i = 0; i < order.count; i++) {
        int64_t other = draw_integer(t, 0, i);
        order.axes[i] = order.axes[other];
        order.axes[other] = one_in(t, 2) ? i : i - order.count;
    }
    return order;
}

tn_axes draw_axes(Trial *t, tn_shape shape) {
    if (shape.rank == 0 || one_in(t, 6)) return TN_ALL_AXES;
    if (t->size != LARGE && one_in(t, 10)) return TN_NO_AXES;
    tn_axes axes = draw_order(t, shape);
    axes.count = one_in(t, 2) ? 1 : (int32_t)draw_integer(t, 1, shape.rank);
    return axes;
}

static Real draw_float(Trial *t, Domain domain) {
    if (domain.low == domain.high) domain = (Domain){.low = -4, .high = 4};
    Real x = draw_real(t, domain.low, domain.high);
    /* Poles and kinks, which spoil finite differences, are mostly at 0. */
    while (t->size == TINY && fabsl(x) < (domain.high - domain.low) / 32)
        x = draw_real(t, domain.low, domain.high);
    /* Whole numbers bring zeros and ties. Adding 0 turns -0 into +0. */
    Real whole = t->size == MODEST && one_in(t, 4) ? rintl(x) + 0 : x;
    return whole >= domain.low && whole <= domain.high ? whole : x;
}

static Real draw_whole(Trial *t, tn_dtype dtype, Domain domain) {
    if (dtype == TN_BOOL) return one_in(t, 2);
    if (domain.low == domain.high) {
        if (one_in(t, 2)) return wrap_in(dtype, draw_bits(t));
        domain = (Domain){.low = -4, .high = 4};
    }
    Real x = rintl(draw_real(t, domain.low, domain.high));
    return fminl(fmaxl(x, lowest_in(dtype)), highest_in(dtype));
}

Value draw_value(Trial *t, tn_dtype dtype, Domain domain) {
    for (int tries = 0; tries < 1000; tries++) {
        Real re = among(dtype, INEXACTS) ? draw_float(t, domain) : draw_whole(t, dtype, domain);
        Real im = among(dtype, COMPLEXES) ? draw_float(t, domain) : 0;
        Value x = round_in(dtype, complex_value(re, im));
        if (!domain.admits || domain.admits(dtype, x)) return x;
    }
    FAIL("the domain admits no %s value", tn_dtype_name(dtype));
}

static Array *append_operand(Trial *t, tn_dtype dtype, tn_shape shape) {
    if (t->count == MAX_OPERANDS) harness_limit("MAX_OPERANDS");
    t->in[t->count] = host_array(dtype, shape);
    return &t->in[t->count++];
}

Array *draw_operand(Trial *t, tn_dtype dtype, tn_shape shape) {
    Array *x = append_operand(t, dtype, shape);
    Domain domain = t->record->domain[t->count - 1];
    for (int64_t i = 0; i < x->count; i++) x->at[i] = draw_value(t, dtype, domain);
    return x;
}

Array *draw_indices(Trial *t, tn_shape shape, int64_t limit) {
    Array *indices = append_operand(t, one_in(t, 2) ? TN_I32 : TN_I64, shape);
    indices->holds_indices = true;
    for (int64_t i = 0; i < indices->count; i++) indices->at[i] = draw_integer(t, 0, limit - 1);
    return indices;
}

void repeat_along_an_axis(Trial *t, Array *array) {
    if (array->holds_indices || array->shape.rank == 0) return;
    int axis = plain_axis(array->shape, draw_axis(t, array->shape));
    AxisSplit split = split_at(array->shape, axis);
    for (int64_t i = 0; i < array->count; i++)
        array->at[i] = array->at[i - i / split.inner % split.length * split.inner];
    array->repeat_axes = 1u << axis;
}
