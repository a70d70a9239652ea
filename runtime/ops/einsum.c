/* Einstein summation. Each term first loses its repeated and its private labels, and then pairs of
 * terms are contracted by batched matrix products, on views where their strides allow. */
#include "runtime/ops/einsum.h"

#include <stdlib.h>

#include "runtime/core/dispatch.h"
#include "runtime/ops/cast.h"
#include "runtime/ops/matrix.h"

static int axis_of(const term *t, int label) {
    int axis = 0;
    while (axis < t->rank && t->labels[axis] != label) axis++;
    return axis;
}

static axis_set axes_among(const term *t, label_set labels) {
    axis_set axes = 0;
    for (int i = 0; i < t->rank; i++) axes |= (axis_set)(labels >> t->labels[i] & 1) << i;
    return axes;
}

static void forget_axes(term *t, axis_set axes) {
    int kept = 0;
    for (int i = 0; i < t->rank; i++)
        if (!has_axis(axes, i)) t->labels[kept++] = t->labels[i];
    t->rank = kept;
}

/* Axes of size 1 go, so that whatever carries a label has its whole size. */
static void drop_unit_axes(term *t) {
    axis_set axes = 0;
    for (int i = 0; t->x && i < t->rank; i++) axes |= (axis_set)(t->x->shape.dims[i] == 1) << i;
    if (axes) t->x = tn_squeeze(t->x, axes_of_set(axes));
    forget_axes(t, axes);
}

static void take_diagonals(term *t) {
    for (int i = 1; i < t->rank; i++) {
        const uint8_t label = t->labels[i];
        const int first = axis_of(t, label);
        if (first == i) continue;
        const axis_set pair = (axis_set)1 << first | (axis_set)1 << i;
        tn_axes order = axes_of_set(~pair & (((axis_set)1 << t->rank) - 1));
        order.axes[order.count++] = first;
        order.axes[order.count++] = i;
        t->x = diagonal_of(tn_permute(t->x, order), 1);
        forget_axes(t, pair);
        t->labels[t->rank++] = label;
        i = 0;
    }
}

static void sum_over(term *t, label_set labels) {
    const axis_set axes = axes_among(t, labels);
    if (axes) t->x = tn_sum(t->x, axes_of_set(axes), 0);
    forget_axes(t, axes);
}

/* Appends those of `labels` that `t` has, in the order in which their axes lie in memory. */
static void append_labels(term *list, const term *t, label_set labels) {
    for (axis_set left = axes_among(t, labels); left;) {
        int outermost = __builtin_ctz(left);
        for (int i = outermost + 1; i < t->rank; i++)
            if (has_axis(left, i) && llabs(t->x->strides[i]) > llabs(t->x->strides[outermost]))
                outermost = i;
        list->labels[list->rank++] = t->labels[outermost];
        left &= ~((axis_set)1 << outermost);
    }
}

/* A view with the axes of `layout`, of size 1 where `t` lacks the label. */
static tn_tensor *arranged(const term *t, const term *layout) {
    tn_axes order = TN_NO_AXES;
    for (int i = 0; i < layout->rank; i++) {
        const int axis = axis_of(t, layout->labels[i]);
        if (axis < t->rank) order.axes[order.count++] = axis;
    }
    tn_tensor *x = tn_permute(t->x, order);
    for (int i = 0; i < layout->rank; i++)
        if (axis_of(t, layout->labels[i]) == t->rank) x = tn_expand_dims(x, i);
    return x;
}

static tn_shape shape_of_term(const contraction *c, const term *t) {
    tn_shape shape = {.rank = t->rank};
    for (int i = 0; i < t->rank; i++) shape.dims[i] = c->sizes[t->labels[i]];
    return shape;
}

/* For outer products and for dot products, where a matrix product has nothing to reuse. */
static term multiply_and_sum(const contraction *c, const term *a, const term *b, label_set summed) {
    const label_set all = labels_of(a) | labels_of(b);
    term product = c->result;
    forget_axes(&product, axes_among(&product, ~all));
    append_labels(&product, a, ~labels_of(&product));
    append_labels(&product, b, ~labels_of(&product));
    product.x = tn_multiply(arranged(a, &product), arranged(b, &product));
    sum_over(&product, summed);
    return product;
}

static term multiply_as_matrices(const contraction *c, const term *a, const term *b,
                                 label_set summed) {
    const label_set shared = labels_of(a) & labels_of(b);
    const term *larger = a->x->count >= b->x->count ? a : b;
    term product = {.rank = 0};
    append_labels(&product, larger, shared & ~summed);
    const int batch_rank = product.rank;
    term right = product;
    append_labels(&product, a, ~shared);
    term left = product;
    append_labels(&left, larger, summed);
    append_labels(&right, larger, summed);
    tn_tensor *rows = join_into_matrices(arranged(a, &left), batch_rank, product.rank);
    const int split = right.rank;
    append_labels(&right, b, ~shared);
    append_labels(&product, b, ~shared);
    product.x =
        tn_reshape(tn_matmul(rows, join_into_matrices(arranged(b, &right), batch_rank, split)),
                   shape_of_term(c, &product));
    return product;
}

/* The term with the result's last label goes on the right, which may save a transposition. */
static term contract_pair(const contraction *c, const term *a, const term *b, label_set needed) {
    const label_set own = labels_of(a);
    const label_set other = labels_of(b);
    const label_set summed = own & other & ~needed;
    const int rank = __builtin_popcountll((own | other) & ~summed);
    if (!a->x || !b->x) return (term){.x = NULL};
    if (rank > TN_MAX_RANK) {
        fail("einsum", TN_ERROR_SHAPE, "an intermediate result needs %d axes, more than %d", rank,
             TN_MAX_RANK);
        return (term){.x = NULL};
    }
    if (!summed || own == other) return multiply_and_sum(c, a, b, summed);
    const bool swaps = c->result.rank && (own & ~other) >> c->result.labels[c->result.rank - 1] & 1;
    return multiply_as_matrices(c, swaps ? b : a, swaps ? a : b, summed);
}

static label_set needed_beyond(const contraction *c, int first, int second) {
    label_set needed = labels_of(&c->result);
    for (int i = 0; i < c->count; i++)
        if (i != first && i != second) needed |= labels_of(&c->terms[i]);
    return needed;
}

/* Frees the operands as soon as they are used, unless they are the caller's. */
static void run_step(contraction *c, int first, int second, bool is_made[]) {
    composite step;
    composite_begin(&step, "einsum");
    term *a = &c->terms[first];
    term *b = &c->terms[second];
    term product = contract_pair(c, a, b, needed_beyond(c, first, second));
    product.x = composite_end(&step, product.x);
    if (is_made[first] && a->x) tn_release(a->x);
    if (is_made[second] && b->x) tn_release(b->x);
    is_made[first] = true;
    *a = product;
    *b = (term){.x = NULL};
}

/* Halves are widened, so that they round once. */
tn_tensor *contract_terms(contraction *c) {
    const tn_dtype dtype = c->terms[0].x->dtype;
    for (int i = 0; i < c->count; i++) {
        drop_unit_axes(&c->terms[i]);
        take_diagonals(&c->terms[i]);
        c->terms[i].x = widened(c->terms[i].x);
    }
    for (int i = 0; i < c->count; i++) sum_over(&c->terms[i], ~needed_beyond(c, i, i));
    uint8_t steps[MOST_TERMS][2];
    bool is_made[MOST_TERMS] = {false};
    order_contractions(c, steps);
    for (int i = 0; i + 1 < c->count; i++) run_step(c, steps[i][0], steps[i][1], is_made);
    const term *last = &c->terms[c->count > 1 ? steps[c->count - 2][0] : 0];
    tn_tensor *x = last->x ? arranged(last, &c->result) : NULL;
    return cast_if_needed(x && x->contiguous && c->count > 1 ? x : tn_copy(x), dtype);
}

/* Number scalars take the dtype of the other operands. */
static tn_status unify_dtypes(const char *name, contraction *c) {
    const tn_tensor *first = NULL;
    tn_dtype dtype = TN_I64;
    for (int i = 0; i < c->count; i++) {
        const tn_tensor *x = c->terms[i].x;
        if (x->is_number && !first && x->dtype == TN_F64) dtype = TN_F64;
        if (x->is_number) continue;
        if (first && check_same_values(name, first, x)) return TN_ERROR_DTYPE;
        first = x;
        dtype = x->dtype;
    }
    for (int i = 0; i < c->count; i++) {
        tn_tensor **x = &c->terms[i].x;
        if ((*x)->is_number && !(*x = tn_multiply(tn_ones(dtype, TN_SCALAR), *x)))
            return tn_error_code();
    }
    return TN_OK;
}

tn_tensor *tn_einsum(const char *equation, tn_tensor *const *inputs, size_t count) {
    const char *name = "einsum";
    if (check_list(name, inputs, count)) return NULL;
    if (!equation) return REFUSE(name, TN_ERROR_ARGUMENT, "the equation is NULL");
    if (count > MOST_TERMS)
        return REFUSE(name, TN_ERROR_ARGUMENT, "%zu operands are more than %d", count, MOST_TERMS);
    for (size_t i = 0; i < count; i++)
        if (check_numbers(name, inputs[i])) return NULL;
    contraction terms;
    if (parse_equation(name, equation, inputs, count, &terms)) return NULL;
    composite c;
    composite_begin(&c, name);
    return composite_end(&c, unify_dtypes(name, &terms) ? NULL : contract_terms(&terms));
}
