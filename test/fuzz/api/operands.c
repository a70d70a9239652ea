/* Operands that mostly fit each other, so that calls get past their checks. */
#include "api.h"

enum { MAX_OPERANDS = 64, MAX_FRESH_ELEMENTS = 6000, PATTERN = 5 };

static tn_tensor *temporaries[MAX_OPERANDS];
static size_t temporary_count;

tn_tensor *for_this_step(tn_tensor *x) {
    tn_error_clear();
    REQUIRE(temporary_count < MAX_OPERANDS);
    return temporaries[temporary_count++] = tn_persist(x);
}

void release_operands(void) {
    while (temporary_count) tn_release(temporaries[--temporary_count]);
}

static tn_tensor *zeros_if_small(tn_dtype type, tn_shape dims) {
    return tn_shape_elements(dims) > MAX_FRESH_ELEMENTS ? NULL : tn_zeros(type, dims);
}

static tn_tensor *converted(tn_tensor *x, tn_dtype type) {
    if (type >= TN_QI8) return tn_quantize(x, type, -1, 3);
    if (type != TN_C64 && type != TN_C128) return tn_cast(x, type);
    return tn_cast(tn_complex(x, tn_flip(x, TN_ALL_AXES)), type);
}

tn_tensor *fresh(tn_dtype type, tn_shape dims) {
    const tn_scope scope = tn_scope_begin();
    tn_tensor *x = zeros_if_small(TN_F64, dims);
    double pattern[PATTERN], *values = tn_mutable_data(x);
    const unsigned period = 1 + below(PATTERN);
    for (unsigned i = 0; i < period; i++) pattern[i] = number();
    for (int64_t i = 0, count = tn_elements_of(x); values && i < count; i++)
        values[i] = pattern[i % period];
    x = converted(x, type);
    if (rarely()) x = tn_flip(x, TN_ALL_AXES);
    x = for_this_step(x);
    if (scope) tn_scope_end(scope); /* a full reserve has no room for a deep one */
    return x;
}

tn_tensor *operand(void) {
    tn_tensor *x = below(4) ? held() : NULL;
    if (x || rarely()) return x;
    if (rarely()) return for_this_step(below(2) ? tn_num(number()) : tn_int(integer()));
    const tn_dtype type = dtype();
    return fresh(type, shape());
}

tn_tensor *shaped(tn_dtype type, tn_shape dims) {
    return below(8) == 7 ? operand() : fresh(type, dims);
}

tn_tensor *beside(tn_tensor *x, tn_shape dims) { return shaped(x ? tn_dtype_of(x) : TN_F32, dims); }

tn_tensor *like(tn_tensor *x) {
    switch (below(8)) {
    case 1:
    case 2: return x;
    case 3: return for_this_step(tn_num(number()));
    case 4: return beside(x, last_axes(x, below(3)));
    case 5: return operand();
    default: return beside(x, last_axes(x, TN_MAX_RANK));
    }
}

tensor_list operands_like(tn_tensor *x) {
    tensor_list list = {{x}, rarely() ? 0 : 1 + below(MAX_LIST)};
    for (size_t i = 1; i < list.count; i++) list.at[i] = like(x);
    return list;
}

tn_tensor *indices(tn_shape dims, int64_t bound) {
    if (rarely()) return operand();
    tn_tensor *x = zeros_if_small(TN_I64, dims);
    int64_t *values = tn_mutable_data(x);
    const int64_t count = values ? tn_elements_of(x) : 0, stride = below(4);
    for (int64_t i = 0; i < count && bound > 0; i++) /* sorted, or going round */
        values[i] = stride ? i * stride % bound : i * (bound % 1000) / count;
    if (count && rarely()) values[count - 1] = integer();
    for_this_step(x);
    return below(2) ? for_this_step(tn_cast(x, TN_I32)) : x;
}

tn_shape last_axes(tn_tensor *x, int64_t count) {
    const tn_shape all = x ? tn_shape_of(x) : TN_SCALAR;
    tn_shape last = {count < all.rank ? count : all.rank, {0}};
    for (int64_t i = 0; i < last.rank; i++) last.dims[i] = all.dims[all.rank - last.rank + i];
    return last;
}

int64_t size_along(tn_tensor *x, int along) {
    const tn_shape all = last_axes(x, TN_MAX_RANK);
    const int64_t index = along < 0 ? along + all.rank : along;
    return index >= 0 && index < all.rank ? all.dims[index] : 1;
}
