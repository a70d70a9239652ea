#include "runtime/io/footprint.h"

#include <stdlib.h>

enum { MAX_AXES = TN_MAX_RANK + 1 };

typedef struct {
    int64_t length, stride; /* the stride is in bytes, and positive */
    int64_t weight; /* the step in row-major elements; negative if the axis runs backwards */
} axis;

/* A tensor's bytes as a lattice: the axes that move, by falling stride, of which the last runs
 * through one element. */
typedef struct {
    uintptr_t first, end;
    int64_t first_element; /* the row-major index of the one at the lowest address */
    int count;
    axis axes[MAX_AXES];
} lattice;

static int64_t width_of(tn_tensor *x) { return (int64_t)tn_dtype_size(tn_dtype_of(x)); }

static lattice lattice_of(tn_tensor *x) {
    const tn_shape shape = tn_shape_of(x);
    int64_t strides[TN_MAX_RANK], weight = 1;
    tn_strides_of(x, strides);
    lattice bytes = {.first = (uintptr_t)tn_data(x)};
    bytes.end = bytes.first + (uintptr_t)width_of(x);
    for (int64_t i = shape.rank - 1; i >= 0; weight *= shape.dims[i--]) {
        if (shape.dims[i] == 1 || strides[i] == 0) continue;
        const axis next = {shape.dims[i], llabs(strides[i]) * width_of(x),
                           strides[i] < 0 ? -weight : weight};
        const uintptr_t reach = (uintptr_t)((next.length - 1) * next.stride);
        if (strides[i] < 0) {
            bytes.first -= reach;
            bytes.first_element += (next.length - 1) * weight;
        } else {
            bytes.end += reach;
        }
        int k = bytes.count++;
        for (; k > 0 && bytes.axes[k - 1].stride < next.stride; k--)
            bytes.axes[k] = bytes.axes[k - 1];
        bytes.axes[k] = next;
    }
    bytes.axes[bytes.count++] = (axis){width_of(x), 1, 0};
    return bytes;
}

/* The same bytes, with each run of axes that follow on without a gap as one. Weights are lost. */
static lattice merged(lattice bytes) {
    int last = 0;
    for (int k = 1; k < bytes.count; k++) {
        axis *outer = &bytes.axes[last];
        const axis inner = bytes.axes[k];
        if (outer->stride == inner.length * inner.stride)
            *outer = (axis){outer->length * inner.length, inner.stride, 0};
        else
            bytes.axes[++last] = inner;
    }
    bytes.count = last + 1;
    return bytes;
}

/* The index along each axis of the byte at `address`; false if that lies in a gap. */
static bool find_coordinates(const lattice *bytes, uintptr_t address, int64_t *coordinates) {
    int64_t rest = (int64_t)(address - bytes->first);
    for (int k = 0; k < bytes->count; k++) {
        const axis along = bytes->axes[k];
        coordinates[k] =
            rest / along.stride < along.length ? rest / along.stride : along.length - 1;
        rest -= coordinates[k] * along.stride;
    }
    return rest == 0;
}

/* A step along an axis of `part` adds a fixed vector to the coordinates in `whole`. If the extremes
 * of those sums stay in range, so does every byte. */
static bool covers(const lattice *whole, const lattice *part) {
    int64_t origin[MAX_AXES], next[MAX_AXES], below[MAX_AXES] = {0}, above[MAX_AXES] = {0};
    if (part->first < whole->first || part->end > whole->end ||
        !find_coordinates(whole, part->first, origin))
        return false;
    for (const axis *along = part->axes; along < part->axes + part->count; along++) {
        if (along->length == 1) continue;
        if (!find_coordinates(whole, part->first + (uintptr_t)along->stride, next)) return false;
        for (int k = 0; k < whole->count; k++) {
            const int64_t step = next[k] - origin[k];
            int64_t *used = step < 0 ? &below[k] : &above[k];
            const int64_t room = step < 0 ? origin[k] : whole->axes[k].length - 1 - origin[k];
            if (llabs(step) > (room - *used) / (along->length - 1)) return false;
            *used += llabs(step) * (along->length - 1);
        }
    }
    return true;
}

static int64_t element_at(const lattice *bytes, uintptr_t address) {
    int64_t coordinates[MAX_AXES], element = bytes->first_element;
    find_coordinates(bytes, address, coordinates);
    for (int k = 0; k < bytes->count; k++) element += coordinates[k] * bytes->axes[k].weight;
    return element;
}

bool holds(tn_tensor *holder, tn_tensor *part, placement *where) {
    if (tn_elements_of(holder) == 0) return false;
    const lattice whole = lattice_of(holder), runs = merged(whole), inner = lattice_of(part);
    if (!covers(&runs, &inner)) return false;
    const tn_shape shape = tn_shape_of(part);
    const uintptr_t start = (uintptr_t)tn_data(part);
    int64_t strides[TN_MAX_RANK];
    tn_strides_of(part, strides);
    *where = (placement){1 + shape.rank, {element_at(&whole, start)}};
    for (int64_t i = 0; i < shape.rank; i++)
        if (shape.dims[i] > 1)
            where->at[1 + i] =
                element_at(&whole, start + (uintptr_t)(strides[i] * width_of(part))) - where->at[0];
    return true;
}

/* A search goes backwards, so it meets the smaller of two that start together first, and of equal
 * ones the earlier in the list. */
static int by_address(const void *first, const void *second) {
    const footprint *a = first, *b = second;
    if (a->first != b->first) return a->first < b->first ? -1 : 1;
    if (a->end != b->end) return a->end > b->end ? -1 : 1;
    return (a->index < b->index) - (a->index > b->index);
}

tn_status map_memory(const place *at, tn_tensor *const *tensors, size_t count, memory_map *map) {
    footprint *sorted = calloc(count + 1, sizeof *sorted);
    *map = (memory_map){tensors, sorted, 0};
    if (!sorted) return report_no_memory(at);
    for (size_t i = 0; i < count; i++) {
        if (tn_elements_of(tensors[i]) == 0) continue;
        if (!tn_data(tensors[i])) return report_pending(at);
        const lattice bytes = lattice_of(tensors[i]);
        sorted[map->count++] = (footprint){bytes.first, bytes.end, i, -1};
    }
    qsort(sorted, map->count, sizeof *sorted, by_address);
    for (size_t i = 1; i < map->count; i++) {
        ptrdiff_t longer = (ptrdiff_t)i - 1;
        while (longer >= 0 && sorted[longer].end <= sorted[i].end) longer = sorted[longer].longer;
        sorted[i].longer = longer;
    }
    return TN_OK;
}

size_t find_holder(const memory_map *map, tn_tensor *part, placement *where) {
    const lattice bytes = lattice_of(part);
    size_t after = 0; /* the first that starts past the part's start */
    for (size_t high = map->count; after < high;) {
        const size_t middle = after + (high - after) / 2;
        if (map->sorted[middle].first <= bytes.first)
            after = middle + 1;
        else
            high = middle;
    }
    for (ptrdiff_t i = (ptrdiff_t)after - 1; i >= 0;) {
        const footprint *next = &map->sorted[i];
        if (next->end >= bytes.end && holds(map->tensors[next->index], part, where))
            return next->index;
        i = next->end < bytes.end ? next->longer : i - 1;
    }
    return SIZE_MAX;
}
