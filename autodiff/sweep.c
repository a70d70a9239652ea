/* The backward sweep: visits records from the target to the sources, and frees each gradient as it
 * passes. It is made of ordinary ops, so that other tapes can record it. */
#include "autodiff/slices.h"
#include "autodiff/subgraph.h"
#include "autodiff/taint.h"

static bool has_shape(const tn_tensor *x, const value *v) {
    if (x->shape.rank != v->rank) return false;
    for (int i = 0; i < v->rank; i++)
        if (x->shape.dims[i] != v->dims[i]) return false;
    return true;
}

static tn_tensor *sum_to_operand(tn_tensor *gradient, const value *operand) {
    if (!gradient || has_shape(gradient, operand)) return gradient;
    const tn_shape shape = shape_of_value(operand);
    return sum_to_shape(gradient, &shape);
}

/* From its second term on, the gradient of a half is summed in f32, and rounds once when it is
 * used. */
static bool adds_in_place(const thread_state *thread, const record *into) {
    return into->gradient && !dtype_in(into->gradient->dtype, DTYPES_HALF) &&
           is_sole_owner(into->gradient) && !is_observed(thread);
}

/* Makes one tensor of the result's dtype out of the terms. */
static bool settle_gradient(thread_state *thread, record *r) {
    if (UNLIKELY(r->slices) && !add_deferred_slices(thread, r)) return false;
    if (LIKELY(r->gradient->dtype == r->result.dtype)) return true;
    tn_tensor *rounded = tn_persist(tn_cast(r->gradient, r->result.dtype));
    tensor_drop(thread, r->gradient);
    r->gradient = rounded;
    return rounded;
}

static void forget_gradient(thread_state *thread, record *r) {
    if (UNLIKELY(r->slices)) drop_deferred_slices(thread, r);
    tensor_drop(thread, r->gradient);
    r->gradient = NULL;
}

static bool has_gradient(const record *r) { return r->gradient || r->slices; }

/* A large part whose gradient is still pending is better not forced. */
static bool is_worth_a_place(const backward *b, const record *into) {
    return !b->gradient->base->storage.waits || b->gradient->count < into->gradient->count / 4;
}

/* Adds to the slice's place alone, so that n slices of a tensor do not cost n times its size. */
static bool accumulate_slice(record *into, const backward *b) {
    const slice_attributes *slice = b->attributes;
    tn_tensor *place =
        tn_slice(into->gradient, slice->axis, slice->start, slice->stop, slice->step);
    if (!place || !force_together(current_thread(), (tn_tensor *[]){place, b->gradient}, 2))
        return false;
    add_in_place(place, b->gradient);
    return true;
}

static bool accumulate(thread_state *thread, record *into, tn_tensor *gradient) {
    if (UNLIKELY(gradient && gradient->layout != TN_DENSE))
        return defer_slices(thread, into, gradient);
    if (!gradient) return false;
    /* A pending term is better added in the pass that computes it. */
    if (adds_in_place(thread, into) && !gradient->base->storage.waits &&
        !into->gradient->base->storage.waits) {
        add_in_place(into->gradient, gradient);
        return true;
    }
    tn_tensor *total =
        into->gradient ? tn_add(widened(into->gradient), widened(gradient)) : gradient;
    if (!total) return false;
    tensor_retain(total);
    tensor_drop(thread, into->gradient);
    into->gradient = total;
    return true;
}

static bool was_written(const value *v) {
    return v->saved && storage_version(v->saved) != v->version;
}

static bool refuse_stale(const char *function) {
    fail(function, TN_ERROR_STATE,
         "a source, or an operand or result of a recorded op, has been written since");
    return false;
}

static bool refuse_tainted(const char *function) {
    fail(function, TN_ERROR_STATE,
         "the target depends on a source through a write such as tn_assign, or a backward callback "
         "that computes through pointers, and those pass no gradient; use ops, such as tn_concat, "
         "tn_where or tn_custom, or mark a constant with tn_stop_gradient");
    return false;
}

static bool add_term(tape *t, const backward *b, const partial *how) {
    const value *operand = &b->record->operands[b->operand];
    if (b->record->op == OP_slice && adds_in_place(t->thread, operand->origin) &&
        is_worth_a_place(b, operand->origin))
        return accumulate_slice(operand->origin, b);
    tn_tensor *term = sum_to_operand(how->gradient(b), operand);
    const bool is_kept = t->rule_flags & MAY_MEET_TIES && how->flags & (MAY_MEET_TIES | IS_OPAQUE);
    return (LIKELY(!is_kept) || keep_gradient(t, b->record, operand, term)) &&
           accumulate(t->thread, operand->origin, term);
}

static bool pull_back(tape *t, const record *r, operand_cursor *cursor, const char *function) {
    tn_tensor *first[RULE_OPERANDS] = {NULL};
    bool written = false;
    for (const record *each = r; each; each = each->next_result)
        written |= was_written(&each->result);
    for (size_t i = 0; i < r->count; i++) {
        written |= was_written(&r->operands[i]);
        if (i < RULE_OPERANDS) first[i] = r->operands[i].saved;
    }
    if (written) return refuse_stale(function);
    backward b = {r->gradient,   first[0], first[1], first[2], first[3], r->result.saved,
                  r->attributes, 0,        r->count, r,        cursor};
    for (; b.operand < r->count; b.operand++) {
        const value *operand = &r->operands[b.operand];
        if (!operand->origin) continue;
        if (operand->origin == &tainted) return refuse_tainted(function);
        const partial *how = partial_of(r->op, b.operand);
        if (!how->gradient) {
            fail(function, TN_ERROR_ARGUMENT, "%s has no gradient in operand %zu",
                 op_table[r->op].name, b.operand);
            return false;
        }
        composite c;
        composite_begin_inner(t->thread, &c);
        const bool done = add_term(t, &b, how);
        composite_end(&c, NULL);
        if (!done) return false;
    }
    return true;
}

static bool reaches_any_result(const record *r) {
    while (r && !has_gradient(r)) r = r->next_result;
    return r;
}

static bool settle_results(thread_state *thread, record *r) {
    while (r && (!has_gradient(r) || settle_gradient(thread, r))) r = r->next_result;
    return !r;
}

/* Leaves a gradient in each source that `last` depends on, and nothing in any other record. */
static bool sweep(tape *t, record *last, const char *function) {
    thread_state *thread = t->thread;
    bool going = true;
    for (record *r = last; r && r->count; r = r->earlier) {
        if (reaches_any_result(r)) {
            span_begin(thread);
            operand_cursor cursor = {0, 0, {NULL}};
            going = going && settle_results(thread, r) && pull_back(t, r, &cursor, function);
            for (int i = 0; i < MAX_RESULTS; i++) tensor_drop(thread, cursor.together[i]);
            backward_span_end(thread, op_table[r->op].name);
            for (record *each = r; each; each = each->next_result) forget_gradient(thread, each);
        }
    }
    return going;
}

/* A handle on a source's gradient that shares storage with nothing else. */
static tn_tensor *hand_out(thread_state *thread, record *source) {
    if (!has_gradient(source))
        return tn_zeros(source->result.dtype, shape_of_value(&source->result));
    if (!settle_gradient(thread, source)) return NULL;
    tn_tensor *gradient = source->gradient;
    const bool is_private =
        gradient->layout == TN_DENSE ? is_sole_owner(gradient) : has_one_reference(gradient);
    return is_private ? adopt(thread, tensor_retain(gradient)) : tn_copy(gradient);
}

static bool differentiate(tape *t, tn_tensor *target, tn_tensor *seed, tn_tensor **results,
                          const char *function) {
    thread_state *thread = t->thread;
    record *last = origin_of(t, target);
    if (last == &tainted) return refuse_tainted(function);
    if (last) last->gradient = tensor_retain(seed);
    t->sweep.target = target;
    t->sweep.seed = seed;
    bool going = sweep(t, last ? last->first_result : NULL, function);
    t->sweep.target = NULL;
    drop_kept_gradients(t);
    for (size_t i = 0; going && i < t->source_count; i++) {
        results[i] = hand_out(thread, t->sources[i]);
        going = results[i];
    }
    for (size_t i = 0; i < t->source_count; i++) forget_gradient(thread, t->sources[i]);
    return going;
}

/* The seed with the target's dtype and shape; ones if it is NULL. */
static tn_tensor *prepare_seed(tn_tensor *target, tn_tensor *seed, const char *function) {
    if (seed && !seed->is_number) {
        if (seed->dtype != target->dtype)
            return REFUSE(function, TN_ERROR_DTYPE, "the seed is %s, and the target %s",
                          tn_dtype_name(seed->dtype), tn_dtype_name(target->dtype));
        if (same_shape(&seed->shape, &target->shape)) return seed;
        return REFUSE(function, TN_ERROR_SHAPE, "the seed is %s, and the target %s",
                      SHAPE_TEXT(seed->shape), SHAPE_TEXT(target->shape));
    }
    tn_tensor *scalar = tn_full(target->dtype, TN_SCALAR, seed ? tn_item(seed) : 1);
    return target->shape.rank ? tn_broadcast_to(scalar, target->shape) : scalar;
}

static bool check_request(const tape *t, const tn_tensor *target, size_t count,
                          const char *function) {
    if (check_dtype(function, "the target", target->dtype, DTYPES_INEXACT)) return false;
    if (count != t->source_count) {
        fail(function, TN_ERROR_ARGUMENT, "room for %zu gradients, and the tape has %zu sources",
             count, t->source_count);
        return false;
    }
    bool written = t->stale;
    for (size_t i = 0; i < count; i++) written |= was_written(&t->sources[i]->result);
    return !written || refuse_stale(function);
}

static bool any_is_lost(tn_tensor *const *gradients, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (gradients[i]->base->storage.is_lost) return true;
    return false;
}

static tn_status run_backward(const char *function, tn_tape *handle, tn_tensor *target,
                              tn_tensor *seed, tn_tensor **gradients, size_t count) {
    if (count && !gradients)
        return fail(function, TN_ERROR_ARGUMENT, "the array of gradients is NULL");
    composite c;
    composite_begin_fused(&c, function);
    tape *t = check_layout(function, target) ? NULL : find_tape(c.thread, handle, function);
    bool done = false;
    if (t && check_request(t, target, count, function)) {
        t->observer.paused = true;
        seed = prepare_seed(target, seed, function);
        done = seed && differentiate(t, target, seed, gradients, function);
        t->observer.paused = false;
    }
    deliver_results(done ? gradients : NULL, count, NULL, gradients);
    composite_end(&c, NULL);
    if (done && any_is_lost(gradients, count)) {
        for (size_t i = 0; i < count; i++) tn_release(gradients[i]);
        deliver_results(NULL, count, NULL, gradients);
        done = false;
    }
    return done ? TN_OK : c.thread->error;
}

tn_status tn_gradients(tn_tape *tape_handle, tn_tensor *target, tn_tensor **gradients,
                       size_t count) {
    return run_backward("gradients", tape_handle, target, NULL, gradients, count);
}

tn_status tn_vjp(tn_tape *tape_handle, tn_tensor *target, tn_tensor *seed, tn_tensor **gradients,
                 size_t count) {
    tn_status status = check_layout("vjp", seed);
    if (!status) return run_backward("vjp", tape_handle, target, seed, gradients, count);
    deliver_results(NULL, count, NULL, gradients);
    return status;
}
