/* The layout of a tensor's text: brackets, line breaks and what is left out. */
#include "tenon/print.h"

#include <string.h>

#include "runtime/base/dims.h"
#include "runtime/base/error.h"
#include "runtime/core/tensor.h"
#include "runtime/print/element.h"

enum {
    LINE_WIDTH = 75,
    SUMMARY_THRESHOLD = 1000, /* a tensor with more elements shows only the edges of each axis */
    EDGE_ITEMS = 3,
    WORD_BYTES = 64 /* the widest element, a c128, has 2 * 18 + 1 characters */
};

typedef struct {
    text_sink *out;
    const tn_tensor *x;
    element_style style;
} printer;

/* The index to show after `index`, which is not the next one where the middle is left out. */
static int64_t next_shown(const tn_tensor *x, int axis, int64_t index) {
    int64_t last_edge = x->shape.dims[axis] - EDGE_ITEMS;
    bool skips = x->count > SUMMARY_THRESHOLD && index + 1 == EDGE_ITEMS && last_edge > EDGE_ITEMS;
    return skips ? last_edge : index + 1;
}

static bool precedes_gap(const tn_tensor *x, int axis, int64_t index) {
    return next_shown(x, axis, index) != index + 1;
}

static const char *item_at(const tn_tensor *x, const char *block, int axis, int64_t index) {
    return block + index * x->strides[axis] * (int64_t)tn_dtype_size(x->dtype);
}

static void measure_block(printer *p, const char *block, int axis) {
    if (axis == p->x->shape.rank) {
        element_style_include(&p->style, block);
        return;
    }
    for (int64_t i = 0; i < p->x->shape.dims[axis]; i = next_shown(p->x, axis, i))
        measure_block(p, item_at(p->x, block, axis, i), axis + 1);
}

typedef struct {
    int indent;  /* one column for each open bracket */
    int column;  /* after the last word and its padding */
    int padding; /* of the last word, held back in case the line ends there */
} row_cursor;

static void put_word(text_sink *out, row_cursor *row, const char *word, int padding) {
    int width = (int)strlen(word) + padding;
    if (row->column > row->indent) {
        /* Every line leaves room for all closing brackets. */
        if (row->column + 1 + width + row->indent > LINE_WIDTH) {
            text_put(out, "\n");
            text_repeat(out, ' ', row->indent);
            row->column = row->indent;
        } else {
            text_repeat(out, ' ', row->padding + 1);
            row->column++;
        }
    }
    text_put(out, word);
    row->column += width;
    row->padding = padding;
}

static void put_row(const printer *p, const char *block, int axis) {
    row_cursor row = {.indent = axis + 1, .column = axis + 1};
    for (int64_t i = 0; i < p->x->shape.dims[axis]; i = next_shown(p->x, axis, i)) {
        char word[WORD_BYTES];
        text_sink sink = text_to_buffer(word, sizeof word);
        int padding = put_aligned_element(&sink, &p->style, item_at(p->x, block, axis, i));
        put_word(p->out, &row, word, padding);
        if (precedes_gap(p->x, axis, i)) put_word(p->out, &row, "...", 0);
    }
    text_repeat(p->out, ' ', row.padding);
}

/* Rows go on consecutive lines, and each further axis adds a blank line. */
static void put_separator(const printer *p, int axis) {
    text_repeat(p->out, '\n', (int)p->x->shape.rank - 1 - axis);
    text_repeat(p->out, ' ', axis + 1);
}

static void put_block(const printer *p, const char *block, int axis) {
    text_put(p->out, "[");
    if (axis == p->x->shape.rank - 1) {
        put_row(p, block, axis);
    } else {
        for (int64_t i = 0; i < p->x->shape.dims[axis]; i = next_shown(p->x, axis, i)) {
            if (i > 0) put_separator(p, axis);
            put_block(p, item_at(p->x, block, axis, i), axis + 1);
            if (precedes_gap(p->x, axis, i)) {
                put_separator(p, axis);
                text_put(p->out, "...");
            }
        }
    }
    text_put(p->out, "]");
}

static void put_dense(text_sink *out, const tn_tensor *x) {
    if (x->shape.rank == 0) {
        put_scalar_element(out, x->dtype, x->data);
    } else if (x->count == 0) {
        text_put(out, "[]");
    } else {
        printer p = {out, x, element_style_for(x->dtype)};
        measure_block(&p, x->data, 0);
        put_block(&p, x->data, 0);
    }
}

static void put_tensor(text_sink *out, const tn_tensor *x) {
    if (x->layout == TN_DENSE) {
        put_dense(out, x);
        return;
    }
    if (x->layout == TN_PACKED) {
        static const char *const kinds[] = {"exactly packed", "8-bit packed", "4-bit packed"};
        text_put(out, kinds[x->packing]);
        text_put(out, " weights of shape ");
        text_put(out, SHAPE_TEXT(x->shape));
        return;
    }
    text_put(out, x->layout == TN_SPARSE ? "sparse tensor of shape " : "indexed slices of shape ");
    text_put(out, SHAPE_TEXT(x->shape));
    text_put(out, "\nindices:\n");
    put_dense(out, x->indices);
    text_put(out, "\nvalues:\n");
    put_dense(out, x->values);
}

static tn_status print_line(const char *function, FILE *stream, const tn_tensor *x) {
    STANDARD_FLOAT_MODE;
    if (!is_given(x)) return fail_null(function);
    if (!stream) return fail(function, TN_ERROR_ARGUMENT, "the stream is NULL");
    text_sink out = {.stream = stream};
    flockfile(stream);
    put_tensor(&out, x);
    text_put(&out, "\n");
    funlockfile(stream);
    if (out.stream_error)
        return fail(function, TN_ERROR_IO, "cannot write: %s", strerror(out.stream_error));
    return TN_OK;
}

tn_status tn_print(tn_tensor *x) { return print_line("print", stdout, x); }

tn_status tn_fprint(FILE *stream, tn_tensor *x) { return print_line("fprint", stream, x); }

size_t tn_format(tn_tensor *x, char *buffer, size_t capacity) {
    STANDARD_FLOAT_MODE;
    text_sink out = text_to_buffer(buffer, capacity);
    if (!is_given(x))
        fail_null("format");
    else if (!buffer && capacity > 0)
        fail("format", TN_ERROR_ARGUMENT, "buffer is NULL for a capacity of %zu", capacity);
    else
        put_tensor(&out, x);
    return out.length;
}
