#include "runtime/engines/move.h"

#include <string.h>

#include "runtime/base/element.h"

static void run_unary(map_kernel *kernel, iterator_operand to, iterator_operand from) {
    iteration job;
    job.kernel = kernel;
    job.attributes = NULL;
    job.cost = 1;
    job.count = 2;
    job.operands[0] = to;
    job.operands[1] = from;
    iterate(&job);
}

void copy_elements(iterator_operand to, iterator_operand from) {
    run_unary(copy_slots[to.staging.stored].run, to, from);
}

static tn_dtype carrier_of(tn_dtype dtype) { return part_dtype(computing_dtype(dtype)); }

static bool needs_carrier(tn_dtype dtype) {
    return DTYPE_BIT(dtype) & (DTYPES_HALF | DTYPES_COMPLEX);
}

/* One kernel where there is one; otherwise up to three: to the source's carrier, between carriers,
 * and from the target's. The outer two run in the iterator's staging. */
static void cast_elements(iterator_operand to, iterator_operand from) {
    const tn_dtype source = from.staging.stored;
    const tn_dtype target = to.staging.stored;
    const cast_kernels *direct = &cast_slots[source];
    map_kernel *kernel = direct->to[target];
    if (!kernel && needs_carrier(target) && source == carrier_of(target))
        kernel = cast_slots[target].from_carrier;
    if (!kernel) {
        const cast_kernels *middle = &cast_slots[carrier_of(source)];
        kernel = target == TN_F16 || target == TN_BF16
                     ? middle->to_odd_f32
                     : middle->to[needs_carrier(target) ? carrier_of(target) : target];
        if (needs_carrier(source))
            from.staging =
                (staging){source, dtype_size(carrier_of(source)), direct->to[carrier_of(source)]};
        if (needs_carrier(target))
            to.staging =
                (staging){target, dtype_size(carrier_of(target)), cast_slots[target].from_carrier};
    }
    run_unary(kernel, to, from);
}

map_kernel *cast_between_carriers(tn_dtype source, tn_dtype target) {
    const tn_dtype from = dtype_in(source, DTYPES_HALF) ? TN_F32 : source;
    const bool to_half = dtype_in(target, DTYPES_HALF);
    if (from == (to_half ? TN_F32 : target)) return NULL;
    if (!to_half) return cast_slots[from].to[target];
    return from == TN_BOOL ? cast_slots[TN_BOOL].to[TN_F32] : cast_slots[from].to_odd_f32;
}

void convert_tensor(tn_tensor *to, const tn_tensor *from) {
    enum { FEW_ELEMENTS = 1024 }; /* for which the iterator would cost as much as the kernel */
    map_kernel *direct = to->dtype == from->dtype ? copy_slots[to->dtype].run
                                                  : cast_slots[from->dtype].to[to->dtype];
    if (direct && to->count == from->count && to->count && to->count <= FEW_ELEMENTS &&
        to->contiguous && from->contiguous) {
        convert_run(direct, to->data, from->data, (size_t)to->count);
        return;
    }
    iterator_operand target = whole_tensor(to, staging_as_is(to->dtype));
    iterator_operand source = whole_tensor(from, staging_as_is(from->dtype));
    if (to->dtype == from->dtype)
        copy_elements(target, source);
    else
        cast_elements(target, source);
}

void drain_run(char *to, const void *buffer, int64_t bytes, fetch_list *ahead) {
    if ((uintptr_t)(to + bytes) % LINE_BYTES) __builtin_prefetch(to + bytes - 1);
    set_pace(ahead, bytes);
    copy_slots[TN_U8].drain(&(drained_rows){to, buffer, 0, 1, (size_t)bytes, (size_t)bytes, false},
                            ahead);
}

void warm_cache(const void *data, int64_t bytes) {
    const int64_t gap = most((int64_t)stream_gap(bytes, 1, MEMORY_STREAMS), LINE_BYTES);
    for (int64_t first = 0; first < gap; first += LINE_BYTES)
        for (int64_t at = first; at < bytes; at += gap) (void)((const volatile char *)data)[at];
}

void normalize_bools(uint8_t *bytes, size_t count) {
    enum { PART = 4096 };
    uint8_t part[PART]; /* a cast does not work in place */
    for (size_t done = 0; done < count; done += PART) {
        const size_t length = count - done < PART ? count - done : PART;
        convert_run(cast_slots[TN_BOOL].to[TN_BOOL], part, bytes + done, length);
        memcpy(bytes + done, part, length);
    }
}

void fill_tensor(tn_tensor *to, const void *element) {
    static const tn_shape scalar = {0, {0}};
    const staging as_is = staging_as_is(to->dtype);
    copy_elements(whole_tensor(to, as_is),
                  (iterator_operand){(void *)element, &scalar, NULL, true, as_is});
}

void zero_tensor(tn_tensor *to) { fill_tensor(to, &(any_element){.c128 = {0, 0}}); }

tn_tensor *copy_as(thread_state *thread, const tn_tensor *x, tn_dtype dtype, const char *function) {
    tn_tensor *copy = tensor_new(thread, dtype, &x->shape, function);
    if (!copy) return NULL;
    copy->range = x->range;
    convert_tensor(copy, x);
    return copy;
}

tn_tensor *contiguous_as(thread_state *thread, tn_tensor *x, tn_dtype dtype, const char *function) {
    return x->contiguous && x->dtype == dtype ? tensor_retain(x)
                                              : copy_as(thread, x, dtype, function);
}
