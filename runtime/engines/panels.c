#include "runtime/engines/panels.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/engines/move.h"

/* The first axis of the longest run that ends at `last`, starts at `first` or later, and has its
 * elements one stride apart. */
static int even_run(const tn_tensor *x, int first, int last, int64_t *stride) {
    int64_t count = 1;
    *stride = 1;
    for (int axis = last - 1; axis >= first; axis--) {
        if (x->shape.dims[axis] == 1) continue;
        int64_t expected = 0;
        if (count == 1)
            *stride = x->strides[axis];
        else if (__builtin_mul_overflow(*stride, count, &expected) || x->strides[axis] != expected)
            return axis + 1;
        count *= x->shape.dims[axis];
    }
    return first;
}

/* Fills in the strides, and returns whether the rows are one stride apart. */
static bool find_strides(panel_set *p, const tn_tensor *x) {
    p->column_axis = even_run(x, p->last_axis, (int)x->shape.rank, &p->column_stride);
    return even_run(x, p->first_axis, p->last_axis, &p->row_stride) == p->first_axis;
}

tn_status cut_into_panels(thread_state *thread, panel_set *panels, tn_tensor *source,
                          int first_axis, int last_axis, tn_tensor *result, int64_t widest,
                          int64_t picks, const char *function) {
    const tn_shape *shape = &source->shape;
    panel_set p = {.result = result, .first_axis = first_axis, .last_axis = last_axis};
    const bool even = find_strides(&p, source);
    const bool scattered = llabs(p.column_stride) > most(llabs(p.row_stride), 1);
    const bool copies = !source->count || !even ||
                        (scattered && picks >= dims_product(shape, first_axis, last_axis));
    p.source = copies ? copy_as(thread, source, source->dtype, function) : tensor_retain(source);
    if (!p.source) return thread->error;
    if (copies) find_strides(&p, p.source);

    const int64_t outer = dims_product(shape, 0, first_axis);
    p.columns = dims_product(shape, p.column_axis, shape->rank);
    p.runs = dims_product(shape, last_axis, p.column_axis);
    p.inner = p.runs * p.columns;
    p.result_rows = result->count / outer / p.inner;
    p.width = least(p.columns, widest);
    p.cuts = divide_up(p.columns, p.width);
    p.count = outer * p.runs * p.cuts;
    *panels = p;
    return TN_OK;
}

/* The offset of a row-major position among axes [first, last). */
static int64_t offset_among(const tn_tensor *x, int first, int last, int64_t position) {
    int64_t offset = 0;
    for (int axis = last - 1; axis >= first; axis--) {
        offset += position % x->shape.dims[axis] * x->strides[axis];
        position /= x->shape.dims[axis];
    }
    return offset;
}

panel panel_at(const panel_set *panels, int64_t index) {
    const tn_tensor *x = panels->source;
    const int64_t column = index % panels->cuts * panels->width;
    const int64_t run = index / panels->cuts % panels->runs;
    const int64_t outer = index / panels->cuts / panels->runs;
    const int64_t from = offset_among(x, 0, panels->first_axis, outer) +
                         offset_among(x, panels->last_axis, panels->column_axis, run) +
                         column * panels->column_stride;
    const int64_t to = outer * panels->result_rows * panels->inner + run * panels->columns + column;
    return (panel){{element_at(x, x->count ? from : 0), panels->row_stride, panels->column_stride},
                   {element_at(panels->result, to), panels->inner, 1},
                   least(panels->width, panels->columns - column)};
}

void pick_rows(tn_dtype dtype, const matrix *to, const matrix *from, const int64_t *picks,
               int64_t count, int64_t width, bool stream) {
    const size_t size = dtype_size(dtype);
    const size_t bytes = (size_t)width * size;
    if (from->column_stride == 1) {
        index_slots[TN_U8].gather(
            &(moved_rows){to->data, from->data, to->row_stride * (ptrdiff_t)size,
                          from->row_stride * (ptrdiff_t)size, picks, (size_t)count, bytes, stream});
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        const matrix target = submatrix(*to, i, 0, size);
        if (picks[i] < 0) {
            memset(target.data, 0, bytes);
            continue;
        }
        const matrix row = submatrix(*from, picks[i], 0, size);
        copy_slots[dtype].tile(&target, &row, 1, (size_t)width);
    }
}
