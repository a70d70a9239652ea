#include "runtime/ops/layouts.h"

#include <string.h>

#include "runtime/engines/segments/csr_form.h"

/* Inside a composite, its name takes the place of this one. */
static const char name[] = "sparse";

tn_tensor *from_parts(tn_layout layout, const tn_shape *shape, tn_tensor *indices,
                      tn_tensor *values) {
    if (!indices || !values) return NULL;
    thread_state *thread = current_thread();
    tn_tensor *x = tensor_allocate(thread, values->dtype, shape, 0, name);
    if (!x) return NULL;
    x->data = NULL;
    x->layout = layout;
    x->contiguous = false;
    x->indices = tensor_retain(indices);
    x->values = tensor_retain(values);
    return adopt(thread, x);
}

tn_tensor *from_new_parts(tn_layout layout, const tn_shape *shape, tn_tensor *indices,
                          tn_tensor *values) {
    thread_state *thread = current_thread();
    if (indices && layout == TN_SPARSE && shape->rank == 2)
        indices = adopt(thread, with_room_for_csr(thread, indices, name));
    return from_parts(layout, shape, indices, values);
}

tn_tensor *new_indices(int64_t count) {
    thread_state *thread = current_thread();
    return adopt(thread, tensor_new(thread, TN_I64, &TN_SHAPE(count), name));
}

tn_tensor *weigh_indices(const tn_tensor *x, const int64_t *weights) {
    const int64_t depth = indexed_axes(x);
    const int64_t count = x->values->shape.dims[0];
    tn_tensor *sums = new_indices(count);
    if (!sums) return NULL;
    const int64_t *index = x->indices->data;
    int64_t *out = sums->data;
    for (int64_t i = 0; i < count; i++, index += depth) {
        int64_t sum = 0;
        for (int64_t axis = 0; axis < depth; axis++) sum += index[axis] * weights[axis];
        out[i] = sum;
    }
    return sums;
}

tn_tensor *entry_positions(const tn_tensor *x) {
    return indexed_axes(x) == 1 ? tn_reshape(x->indices, TN_SHAPE(x->indices->count))
                                : weigh_indices(x, x->strides);
}

static bool is_increasing(const tn_tensor *positions) {
    const int64_t *at = positions->data;
    for (int64_t i = 1; i < positions->count; i++)
        if (at[i] <= at[i - 1]) return false;
    return true;
}

/* Numbers the distinct positions as they appear, in a hash table of at least twice their count.
 * Writes each entry's group and each group's first entry. Returns the groups, or -1 on failure. */
static int64_t find_groups(const tn_tensor *positions, int64_t *groups, int64_t *firsts) {
    enum { LOOK_AHEAD = 16 };
    const uint64_t golden_ratio = 0x9E3779B97F4A7C15;
    const int64_t *keys = positions->data;
    const int shift = __builtin_clzll((uint64_t)positions->count) - 1;
    const size_t last = SIZE_MAX >> shift;
    thread_state *thread = current_thread();
    int64_t *entries = memory_allocate_array(thread, last + 1, sizeof *entries, name);
    if (!entries) return -1;
    memset(entries, -1, (last + 1) * sizeof *entries);
    int64_t count = 0;
    for (int64_t i = 0; i < positions->count; i++) {
        const int64_t coming = keys[least(i + LOOK_AHEAD, positions->count - 1)];
        __builtin_prefetch(&entries[(uint64_t)coming * golden_ratio >> shift]);
        size_t slot = (uint64_t)keys[i] * golden_ratio >> shift;
        while (entries[slot] >= 0 && keys[entries[slot]] != keys[i]) slot = (slot + 1) & last;
        if (entries[slot] >= 0) {
            groups[i] = groups[entries[slot]];
            continue;
        }
        entries[slot] = firsts[count] = i;
        groups[i] = count++;
    }
    memory_free(thread, entries);
    return count;
}

static tn_tensor *sum_groups(tn_tensor *values, tn_tensor *groups, int64_t count) {
    if (values->dtype != TN_BOOL) return tn_unsorted_segment_sum(values, groups, count);
    return tn_cast(tn_unsorted_segment_sum(tn_cast(values, TN_I64), groups, count), TN_BOOL);
}

tn_tensor *merge_repeats(tn_tensor *x) {
    if (!x || x->layout == TN_DENSE) return x;
    if (x->layout == TN_PACKED) return (void)check_dense(name, x), NULL;
    const tn_tensor *positions = entry_positions(x);
    if (!positions) return NULL;
    if (is_increasing(positions)) return x;
    tn_tensor *groups = new_indices(positions->count);
    tn_tensor *firsts = new_indices(positions->count);
    const int64_t count =
        groups && firsts ? find_groups(positions, groups->data, firsts->data) : -1;
    if (count < 0) return NULL;
    if (count == positions->count) return x;
    return from_new_parts(x->layout, &x->shape,
                          tn_gather(x->indices, tn_slice(firsts, 0, 0, count, 1), 0),
                          sum_groups(x->values, groups, count));
}

tn_tensor *map_stored_values(op_id id, tn_tensor *x, const void *attributes) {
    composite c;
    composite_begin(&c, op_table[id].name);
    x = merge_repeats(x);
    return composite_end(&c, with_values(x, DISPATCH(id, attributes, stored_values(x))));
}
