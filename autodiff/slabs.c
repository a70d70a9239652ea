/* Runs an elementwise formula on one slab of its operands after another. Its temporaries are then
 * small and stay in the cache, and no bit changes. */
#include "autodiff/rule.h"

enum {
    SLAB_ELEMENTS = 1 << 17, /* for each thread */
    UNCUT_ELEMENTS = 1 << 20 /* whose temporaries fit the cache, so that copying slabs out loses */
};

enum { TENSORS = 6 };

/* The tensors that a formula sees, some of them NULL, and where its results go. */
typedef struct {
    tn_tensor *in[TENSORS], *out;
    tn_shape shape; /* that they broadcast to */
} slab;

/* The part of `x` that broadcasts to [start, stop) of the axis that is `back` from the end. */
static tn_tensor *part_of(tn_tensor *x, int64_t back, int64_t start, int64_t stop) {
    const int64_t axis = x->shape.rank - back;
    return axis < 0 || x->shape.dims[axis] == 1 ? x : tn_slice(x, (int)axis, start, stop, 1);
}

static bool cut(const slab *whole, int64_t axis, int64_t start, int64_t stop, slab *part) {
    const int64_t back = whole->shape.rank - axis;
    *part = (slab){.out = part_of(whole->out, back, start, stop), .shape = whole->shape};
    part->shape.dims[axis] = stop - start;
    for (int i = 0; i < TENSORS; i++) {
        if (!whole->in[i]) continue;
        part->in[i] = part_of(whole->in[i], back, start, stop);
        if (!part->in[i]) return false;
    }
    return part->out;
}

/* The operands belong to a scope outside this one, so the formula cannot spend them. */
static tn_tensor *apply(gradient_fn *formula, const backward *b, tn_dtype dtype) {
    composite c;
    composite_begin(&c, "gradients");
    tn_tensor *values = composite_end(&c, formula(b));
    return cast_if_needed(values, dtype);
}

static bool evaluate(const backward *call, gradient_fn *formula, const slab *s) {
    backward b = *call;
    b.gradient = s->in[0];
    b.x = s->in[1];
    b.y = s->in[2];
    b.z = s->in[3];
    b.w = s->in[4];
    b.result = s->in[5];
    return tn_assign(s->out, apply(formula, &b, s->out->dtype)) == TN_OK;
}

/* Cuts along `axis`, and along the later ones where a single index is still too much. */
static bool fill(const backward *b, gradient_fn *formula, const slab *whole, int64_t axis,
                 int64_t most_elements) {
    if (whole->out->count <= most_elements) return evaluate(b, formula, whole);
    const int64_t size = whole->shape.dims[axis];
    const int64_t step = most(most_elements / (whole->out->count / size), 1);
    bool going = true;
    for (int64_t start = 0; going && start < size; start += step) {
        composite c;
        composite_begin(&c, "gradients");
        slab part;
        going = cut(whole, axis, start, least(start + step, size), &part) &&
                fill(b, formula, &part, axis + 1, most_elements);
        composite_end(&c, NULL);
    }
    return going;
}

tn_tensor *in_slabs(const backward *b, gradient_fn *formula, tn_dtype dtype) {
    slab whole = {{b->gradient, b->x, b->y, b->z, b->w, b->result}, NULL, TN_SCALAR};
    for (int i = 0; i < TENSORS; i++)
        if (whole.in[i]) broadcast_into(&whole.shape, &whole.in[i]->shape);
    const int64_t most_elements = (int64_t)SLAB_ELEMENTS * tn_threads();
    thread_state *thread = current_thread();
    const int64_t elements = dims_product(&whole.shape, 0, whole.shape.rank);
    if (elements <= most(UNCUT_ELEMENTS, 2 * most_elements) || is_observed(thread))
        return apply(formula, b, dtype);
    whole.out = adopt(thread, tensor_new(thread, dtype, &whole.shape, "gradients"));
    return whole.out && fill(b, formula, &whole, 0, most_elements) ? whole.out : NULL;
}
