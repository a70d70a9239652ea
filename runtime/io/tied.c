/* The writes into each group of tensors whose address ranges meet are rehearsed on scratch memory,
 * and read back. */
#include "runtime/io/tied.h"

#include <string.h>

#include "runtime/io/pieces.h"
#include "runtime/io/quantized.h"

enum { WIDEST_ALIGNMENT = 16 };

typedef struct {
    char *scratch;
    uintptr_t start; /* the address that it stands for */
} rehearsal;

static tn_tensor *stand_in(const rehearsal *r, tn_tensor *x) {
    int64_t strides[TN_MAX_RANK];
    tn_strides_of(x, strides);
    return tn_wrap(code_dtype(tn_dtype_of(x)), tn_shape_of(x), strides,
                   r->scratch + ((uintptr_t)tn_data(x) - r->start), NULL, NULL);
}

static tn_tensor *codes_of(tn_tensor *x) {
    return tn_wrap(code_dtype(tn_dtype_of(x)), tn_shape_of(x), NULL, (void *)tn_data(x), NULL,
                   NULL);
}

static tn_status rehearse(const place *at, const memory_map *group, uintptr_t end,
                          const char *const *names, tn_tensor *const *values) {
    rehearsal r = {.start = group->sorted->first / WIDEST_ALIGNMENT * WIDEST_ALIGNMENT};
    r.scratch = tn_mutable_data(tn_empty(TN_U8, TN_SHAPE((int64_t)(end - r.start))));
    if (!r.scratch) return report_pending(at);
    for (size_t k = 0; k < group->count; k++) {
        const size_t i = group->sorted[k].index;
        if (tn_assign(stand_in(&r, group->tensors[i]), codes_of(values[i])))
            return report_pending(at);
    }
    for (size_t k = 0; k < group->count; k++) {
        const size_t i = group->sorted[k].index;
        const place entry = entry_of(at, names[i]);
        tn_tensor *result = tn_copy(stand_in(&r, group->tensors[i]));
        const void *found = tn_data(result);
        if (!found) return report_pending(at);
        if (memcmp(found, tn_data(values[i]), bytes_of(result)) != 0)
            return report(
                &entry, TN_ERROR_ARGUMENT,
                "it shares memory with another of the tensors, and the file has different "
                "values for the two");
        tn_release(result);
    }
    return TN_OK;
}

tn_status check_ties(const place *at, const memory_map *map, const char *const *names,
                     tn_tensor *const *values) {
    for (size_t first = 0, next = 0; first < map->count; first = next) {
        uintptr_t end = map->sorted[next++].end;
        for (; next < map->count && map->sorted[next].first < end; next++)
            if (map->sorted[next].end > end) end = map->sorted[next].end;
        if (next - first == 1) continue;
        const tn_scope scope = tn_scope_begin();
        if (!scope) return report_pending(at);
        const memory_map group = {map->tensors, map->sorted + first, next - first};
        const tn_status status = rehearse(at, &group, end, names, values);
        tn_scope_end(scope);
        if (status) return status;
    }
    return TN_OK;
}
