#include "autodiff/slabs.h"

#include "kernels/tuning.h"

enum {
    TERMS_PER_TOTAL = 8, /* in a slab that adds to totals in double precision */
    FEW_TERMS = 28
};

enum { TENSORS = 6 };

/* The tensors that a formula sees, some of them NULL, and where its results go. */
typedef struct {
    tn_tensor *in[TENSORS], *out;
    tn_shape terms;
    bool onto; /* `out` holds running totals */
} slab;

typedef struct {
    const backward *call;
    const slab_plan *plan;
    int64_t most_terms;
} slab_job;

static int64_t count_of(const tn_shape *shape) { return dims_product(shape, 0, shape->rank); }

static int64_t size_from_end(const tn_tensor *x, int64_t back) {
    return back > x->shape.rank ? 1 : x->shape.dims[x->shape.rank - back];
}

/* The part of `x` that broadcasts to [start, stop) of the axis that is `back` from the end. */
static tn_tensor *part_of(tn_tensor *x, int64_t back, int64_t start, int64_t stop) {
    return size_from_end(x, back) == 1 ? x : tn_slice(x, (int)-back, start, stop, 1);
}

static bool cut(const slab_job *job, const slab *whole, int64_t axis, int64_t start, int64_t stop,
                slab *part) {
    const int64_t back = whole->terms.rank - axis;
    *part = *whole;
    part->terms.dims[axis] = stop - start;
    for (int i = 0; i < TENSORS; i++) {
        if (!whole->in[i]) continue;
        part->in[i] = part_of(whole->in[i], back, start, stop);
        if (!part->in[i]) return false;
    }
    if (!job->plan->adds_up) part->out = part_of(whole->out, back, start, stop);
    return part->out;
}

static tn_tensor *apply(gradient_fn *formula, const backward *b) {
    composite c;
    composite_begin_fused(&c, "gradients");
    return composite_end(&c, formula(b));
}

static bool evaluate(const slab_job *job, const slab *s) {
    backward b = *job->call;
    b.gradient = s->in[0];
    b.x = s->in[1];
    b.y = s->in[2];
    b.z = s->in[3];
    b.w = s->in[4];
    b.result = s->in[5];
    tn_tensor *values = apply(job->plan->formula, &b);
    if (values && values->count != s->out->count) values = widened(values);
    values = cast_if_needed(sum_to_shape(values, &s->out->shape), s->out->dtype);
    return (s->onto ? tn_assign_add : tn_assign)(s->out, values) == TN_OK;
}

/* The first axis that can be cut, or -1. With `kept`, it must cut the result too. */
static int64_t axis_to_cut(const slab_job *job, const slab *s, bool kept) {
    for (int64_t axis = 0; axis < s->terms.rank; axis++) {
        if (s->terms.dims[axis] == 1 || has_axis(job->plan->whole, axis)) continue;
        if (!kept || (!job->plan->adds_up && size_from_end(s->out, s->terms.rank - axis) > 1))
            return axis;
    }
    return -1;
}

static bool fill(const slab_job *job, const slab *s);

static bool fill_along(const slab_job *job, const slab *whole, int64_t axis) {
    const int64_t size = whole->terms.dims[axis];
    const int64_t step = most(job->most_terms / (count_of(&whole->terms) / size), 1);
    bool going = true;
    for (int64_t start = 0; going && start < size; start += step) {
        composite c;
        composite_begin(&c, "gradients");
        slab part;
        going = cut(job, whole, axis, start, least(start + step, size), &part) && fill(job, &part);
        composite_end(&c, NULL);
    }
    return going;
}

/* Slabs that share results add up in double precision, unless they are too few to drift. */
static bool fill_by_totals(const slab_job *job, const slab *s) {
    const bool are_few = count_of(&s->terms) / FEW_TERMS <= s->out->count;
    const tn_dtype wide = dtype_in(s->out->dtype, DTYPES_COMPLEX) ? TN_C128 : TN_F64;
    const tn_dtype dtype = are_few ? computing_dtype(s->out->dtype) : wide;
    slab running = *s;
    running.onto = true;
    if (dtype != s->out->dtype)
        running.out = tn_zeros(dtype, s->out->shape);
    else if (tn_assign(s->out, tn_num(0)))
        return false;
    slab_job roomy = *job;
    roomy.most_terms = most(job->most_terms, (are_few ? 1 : TERMS_PER_TOTAL) * s->out->count);
    if (!running.out || !fill(&roomy, &running)) return false;
    return running.out == s->out || tn_assign(s->out, tn_cast(running.out, s->out->dtype)) == TN_OK;
}

/* Cuts in the order of memory, unless that would take large totals. */
static bool fill(const slab_job *job, const slab *s) {
    const int64_t first = axis_to_cut(job, s, false);
    if (first < 0 || count_of(&s->terms) <= job->most_terms) return evaluate(job, s);
    const int64_t kept = axis_to_cut(job, s, true);
    if (s->onto || first == kept) return fill_along(job, s, first);
    const bool is_large = s->out->count > job->most_terms / TERMS_PER_TOTAL;
    return is_large && kept >= 0 ? fill_along(job, s, kept) : fill_by_totals(job, s);
}

bool needs_slabs(int64_t terms) {
    return terms > tuned_slab_uncut_elements && !is_observed(current_thread());
}

tn_tensor *run_in_slabs(const backward *b, const slab_plan *plan) {
    const int64_t terms = count_of(&plan->terms);
    const slab_job job = {b, plan, tuned_slab_elements};
    slab all = {{b->gradient, b->x, b->y, b->z, b->w, b->result}, NULL, plan->terms, false};
    if (!needs_slabs(terms) || axis_to_cut(&job, &all, false) < 0)
        return cast_if_needed(sum_to_shape(apply(plan->formula, b), &plan->shape), plan->dtype);
    thread_state *thread = current_thread();
    all.out = adopt(thread, tensor_new(thread, plan->dtype, &plan->shape, "gradients"));
    return all.out && fill(&job, &all) ? all.out : NULL;
}

tn_tensor *by_lines(const backward *b, gradient_fn *formula, axis_set axes) {
    return run_in_slabs(b,
                        &(slab_plan){formula, b->x->shape, axes, b->x->dtype, b->x->shape, false});
}
