/* Turns the input's bytes into plain arguments. Past its end, every byte is 0. */
#include <float.h>
#include <limits.h>
#include <math.h>

#include "api.h"

static const uint8_t *next, *end;
static tn_rng rng;

void begin_input(const uint8_t *data, size_t size) {
    next = data;
    end = data + size;
    rng = tn_rng_from_seed(1);
}

bool input_is_over(void) { return next == end; }
unsigned below(unsigned bound) { return next < end ? *next++ % bound : 0; }
bool rarely(void) { return below(16) == 15; }
tn_rng *stream(void) { return rarely() ? NULL : &rng; }

int64_t integer(void) {
    static const int64_t edges[] = {INT64_MIN,
                                    INT64_MIN + 1,
                                    INT32_MIN,
                                    -13,
                                    -2,
                                    12,
                                    13,
                                    255,
                                    1000,
                                    65536,
                                    INT32_MAX,
                                    1LL << 31,
                                    1LL << 32,
                                    1LL << 40,
                                    1LL << 60,
                                    1LL << 61,
                                    1LL << 62,
                                    (1LL << 62) - 1,
                                    INT64_MAX - 1,
                                    INT64_MAX};
    return rarely() ? PICK(edges) : (int64_t)((below(8) + 2) % 8) - 1;
}

int64_t dimension(void) {
    static const int64_t sizes[] = {2, 3, 1, 4, 2, 3, 1, 0, 2, 3, 5, 8, 9, 17, 33, 70};
    return rarely() ? integer() : PICK(sizes);
}

int axis(void) {
    static const int usual[] = {0, -1, 0, -1, 1, -2, 2};
    static const int edges[] = {INT_MIN, -13, -12, -3, 3, 11, 12, INT_MAX};
    return rarely() ? PICK(edges) : PICK(usual);
}

double number(void) {
    static const double edges[] = {NAN,   INFINITY, -INFINITY, -0.0,    DBL_MAX, -DBL_MAX,
                                   1e300, FLT_MAX,  -FLT_MAX,  DBL_MIN, 5e-324,  1e-40,
                                   65520, 0x1p31,   0x1p63,    -0x1p63, 0x1p64,  1e6};
    return rarely() ? PICK(edges) : (double)integer() / (below(4) == 3 ? 4 : 1);
}

double fraction(void) { return rarely() ? number() : (below(7) + 1) / 8.0; }

unsigned flags(unsigned that_apply) {
    return rarely() ? 1U << below(32) : (below(256) * 0x101U) & that_apply;
}

tn_dtype dtype(void) {
    if (below(2) == 0) return below(2) ? TN_F64 : TN_F32;
    return (tn_dtype)((int)below(TN_QI32 + 3) - 1);
}

tn_dtype quantized_dtype(void) { return rarely() ? dtype() : (tn_dtype)(TN_QI8 + below(5)); }

tn_shape small_shape(int64_t rank) {
    tn_shape drawn = {rank, {0}};
    for (int64_t i = 0; i < rank && i < TN_MAX_RANK; i++)
        drawn.dims[i] = rarely() ? integer() : below(3);
    return drawn;
}

tn_shape shape(void) {
    static const int64_t ranks[] = {2, 1, 2, 3, 0, 1, 3, 4};
    tn_shape drawn = {rarely() ? (int64_t)below(TN_MAX_RANK + 4) - 2 : PICK(ranks), {0}};
    for (int64_t i = 0; i < drawn.rank && i < TN_MAX_RANK; i++)
        drawn.dims[i] = i < 4 || rarely() ? dimension() : 1 + below(2);
    return drawn;
}

tn_axes axes(void) {
    static const int32_t counts[] = {1, -1, 1, 2, 0, 3};
    tn_axes drawn = {rarely() ? (int32_t)below(TN_MAX_RANK + 4) - 2 : PICK(counts), {0}};
    for (int32_t i = 0; i < drawn.count && i < TN_MAX_RANK; i++) drawn.axes[i] = axis();
    return drawn;
}
