#include "autodiff/subgraph.h"

#include <math.h>
#include <string.h>

static const char function[] = "gradients";

bool keep_gradient(tape *t, const record *call, const value *operand, tn_tensor *gradient) {
    kept_gradient *kept = gradient ? memory_allocate(t->thread, sizeof *kept, function) : NULL;
    if (!kept) return false;
    *kept = (kept_gradient){t->sweep.kept, call, operand, tensor_retain(gradient)};
    t->sweep.kept = kept;
    return true;
}

void drop_kept_gradients(tape *t) {
    for (kept_gradient *next = NULL; t->sweep.kept; t->sweep.kept = next) {
        next = t->sweep.kept->next;
        tensor_drop(t->thread, t->sweep.kept->gradient);
        memory_free(t->thread, t->sweep.kept);
    }
}

answer holds_anywhere(tn_tensor *condition) {
    const double holds = tn_item(tn_any(condition, TN_ALL_AXES, 0));
    return holds == 0 ? NO : holds == 1 ? YES : FAILED;
}

tn_tensor *random_direction(tn_rng *rng, tn_dtype dtype, tn_shape shape) {
    tn_tensor *real = tn_random_normal(rng, part_dtype(dtype), shape, 0, 1);
    if (!dtype_in(dtype, DTYPES_COMPLEX)) return real;
    return tn_complex(real, tn_random_normal(rng, part_dtype(dtype), shape, 0, 1));
}

/* A custom op on the values alone is not cut if it is elementwise. Its backward pass is then a
 * product with what it gives for ones, which a tape can follow however the callback computes. */

static unsigned followed_by(const value *operand) {
    return operand->origin ? operand->origin->follows : 0;
}

static tn_tensor *run_custom_rule(const record *r, size_t operand, tn_tensor *gradient) {
    const backward b = {.result = r->result.saved,
                        .attributes = r->attributes,
                        .operand = operand,
                        .count = r->count,
                        .record = r};
    return run_backward_callback(&b, gradient);
}

static tn_tensor *elementwise_backward(const tn_backward_call *call, void *original) {
    const record *r = original;
    if (!followed_by(&r->operands[call->operand]))
        return run_custom_rule(r, call->operand, call->gradient);
    return chain(call->gradient,
                 conjugated(run_custom_rule(r, call->operand, tn_ones_like(call->gradient))));
}

/* Powers of two, or i times them, scale a linear function without any rounding. */
static tn_tensor *exact_factors(const tn_tensor *y) {
    tn_rng rng = tn_rng_from_seed(0);
    tn_tensor *powers = tn_pow(tn_int(2), tn_random_integers(&rng, TN_I32, y->shape, 0, 13));
    powers = tn_divide(tn_cast(powers, part_dtype(y->dtype)), tn_num(64));
    return dtype_in(y->dtype, DTYPES_COMPLEX) ? tn_complex(tn_zeros_like(powers), powers) : powers;
}

static answer mixes_elements(record *r) {
    const custom_attributes *custom = r->attributes;
    const tn_tensor *y = r->result.saved;
    answer mixes = NO;
    for (size_t i = 0; mixes == NO && i < r->count; i++) {
        const tn_tensor *x = r->operands[i].saved;
        if (!followed_by(&r->operands[i])) continue;
        if (!custom->backward || x->dtype != y->dtype || !same_shape(&x->shape, &y->shape))
            return YES;
        const tn_backward_call call = {.gradient = exact_factors(y), .operand = i};
        tn_tensor *given = run_custom_rule(r, i, call.gradient);
        tn_tensor *error = tn_abs(tn_subtract(elementwise_backward(&call, r), given));
        tn_tensor *bound = tn_multiply(tn_abs(given), tn_num(64 * epsilon_of(y->dtype)));
        mixes = holds_anywhere(tn_greater(error, bound));
    }
    return mixes;
}

/* Finding the calls. */

static bool has_same_values(const record *r, const subgraph *g) {
    return r->count == 1 && r->op == g->factorization->op &&
           r->operands[0].origin == g->factorization->operands[0].origin;
}

static bool may_be_cut(const record *r) {
    return partial_of(r->op, 0)->flags & (MAY_MEET_TIES | IS_OPAQUE);
}

static void mark_results(record *r, unsigned follows, bool moves) {
    for (; r; r = r->next_result) {
        r->follows = (uint8_t)follows;
        r->moves = moves;
    }
}

/* From the target backwards: what reaches it, and what the factorized matrix depends on. */
static void mark_ancestors(const subgraph *g) {
    for (size_t i = 0; i < g->count; i++) {
        g->calls[i]->moves = g->calls[i] == g->factorization;
        g->calls[i]->reaches_target = i + 1 == g->count;
    }
    for (size_t i = g->count; i--;) {
        const record *r = g->calls[i];
        for (const value *v = r->operands; v < r->operands + r->count; v++) {
            record *maker = v->origin ? v->origin->first_result : NULL;
            if (!maker) continue;
            maker->moves |= r->moves;
            maker->reaches_target |= r->reaches_target;
        }
    }
}

/* From the sources forwards. False after an error. */
static bool mark_call(subgraph *g, record *r, int *joined) {
    unsigned follows = 0;
    bool moves = r->moves, has_side_input = false;
    for (const value *v = r->operands; v < r->operands + r->count; v++) {
        if (!v->origin) continue;
        follows |= r->reaches_target ? v->origin->follows : 0;
        moves |= v->origin->moves;
        has_side_input |= v->origin->moves && !v->origin->follows;
    }
    if (follows && r->op == OP_custom) {
        const answer is_cut = follows == FOLLOWS_VALUES ? mixes_elements(r) : YES;
        if (is_cut == FAILED) return false;
        if (is_cut) follows = 0;
    } else if (follows && may_be_cut(r) && (*joined)-- <= 0) {
        follows = 0;
        g->has_cut_factorization = true;
    }
    g->has_side_inputs |= follows && has_side_input;
    if (r == g->factorization) follows = FOLLOWS_VECTORS;
    if (follows & FOLLOWS_VECTORS && dtype_in(r->result.dtype, DTYPES_INEXACT))
        g->epsilon = fmax(g->epsilon, epsilon_of(r->result.dtype));
    mark_results(r, follows, moves);
    if (has_same_values(r, g)) r->follows = FOLLOWS_VALUES;
    return true;
}

bool find_subgraph(subgraph *g, const backward *b, int joined) {
    /* The tapes that a sweep pauses have other records for the same result. */
    observer *watcher = current_thread()->observers;
    while (find_record((tape *)watcher, b->result->id) != b->record) watcher = watcher->next;
    tape *t = (tape *)watcher;
    *g = (subgraph){
        .tape = t, .factorization = b->record, .target = find_record(t, t->sweep.target->id)};

    for (const record *r = g->target->first_result; r; r = r->earlier) g->count++;
    g->calls = memory_allocate_array(t->thread, g->count, sizeof(record *), function);
    if (!g->calls) return false;
    size_t at = g->count;
    for (record *r = g->target->first_result; r; r = r->earlier) g->calls[--at] = r;
    mark_ancestors(g);
    while (at < g->count && mark_call(g, g->calls[at], &joined)) at++;
    return at == g->count;
}

void free_subgraph(const subgraph *g) { memory_free(g->tape->thread, g->calls); }

/* Copying them. A record's twin is its counterpart on the copy. The copy's index finds it under a
 * key that is made from the original's address, and that no tensor has. */

static uint64_t key_of(const record *original) { return (uintptr_t)original | (uint64_t)1 << 62; }

static record *twin_of(const tape *copy, const record *original) {
    return original ? find_record(copy, key_of(original)) : NULL;
}

static bool set_twin(tape *copy, const record *original, record *twin) {
    return twin && set_record(copy, key_of(original), twin, function);
}

/* Only saved tensors can reach the ops of a sweep, so only they need to be found by id. */
static bool index_tensor(tape *copy, const tn_tensor *x, record *origin) {
    return !x || !origin || find_record(copy, x->id) || set_record(copy, x->id, origin, function);
}

static record *blank_twin(tape *copy, const record *original) {
    const size_t bytes = sizeof(record) + original->count * sizeof(value);
    record *twin = carve(copy, bytes, function);
    if (!set_twin(copy, original, twin)) return NULL;
    memcpy(twin, original, bytes);
    twin->next_result = NULL;
    twin->gradient = NULL;
    twin->slices = NULL;
    if (twin->result.saved) tensor_retain(twin->result.saved);
    return twin;
}

static bool make_elementwise(tape *copy, record *twin, record *original) {
    custom_attributes *custom = carve(copy, sizeof *custom, function);
    if (!custom) return false;
    *custom = *(const custom_attributes *)original->attributes;
    custom->backward = elementwise_backward;
    custom->user = original;
    twin->attributes = custom;
    return true;
}

/* Appends a twin of the call if it depends on the copy's sources. Dimensions and attributes stay in
 * the original's memory. */
static bool copy_call(tape *copy, record *call) {
    bool depends = false;
    for (size_t i = 0; i < call->count; i++)
        depends |= twin_of(copy, call->operands[i].origin) != NULL;
    if (!depends) return true;
    record *first = blank_twin(copy, call);
    if (!first) return false;
    first->first_result = first;
    first->earlier = copy->latest;
    copy->latest = first;
    bool ok = index_tensor(copy, first->result.saved, first);
    for (size_t i = 0; i < first->count; i++) {
        value *operand = &first->operands[i];
        operand->origin = twin_of(copy, operand->origin);
        if (operand->saved) tensor_retain(operand->saved);
        ok = ok && index_tensor(copy, operand->saved, operand->origin);
    }
    const record *original = call;
    for (record *last = first; ok && (original = original->next_result);) {
        last = last->next_result = blank_twin(copy, original);
        if (last) last->first_result = first;
        ok = last && index_tensor(copy, last->result.saved, last);
    }
    return ok && (call->op != OP_custom || make_elementwise(copy, first, call));
}

static tape *tape_of(const subgraph *g, tn_tape *handle) {
    return handle ? find_tape(g->tape->thread, handle, function) : NULL;
}

/* Lets the copy follow the tensors at which the subgraph ends, or ends it after an error. */
static tn_tape *finish_copy(const subgraph *g, tn_tape *handle, bool ok) {
    tape *copy = tape_of(g, handle);
    if (ok) copy->rule_flags = g->tape->rule_flags;
    for (const kept_gradient *kept = g->tape->sweep.kept; ok && kept; kept = kept->next)
        ok = index_tensor(copy, kept->operand->saved, twin_of(copy, kept->operand->origin));
    if (ok && index_tensor(copy, g->tape->sweep.target, twin_of(copy, g->target))) return handle;
    tn_tape_end(handle);
    return NULL;
}

tn_tape *copy_from_values(const subgraph *g) {
    tn_tape *handle = tn_tape_begin(&g->factorization->result.saved, 1);
    tape *copy = tape_of(g, handle);
    bool ok = copy;
    for (size_t i = 0; ok && i < g->count; i++) {
        record *r = g->calls[i];
        ok = has_same_values(r, g) ? set_twin(copy, r, copy->sources[0])
                                   : !r->follows || copy_call(copy, r);
    }
    return finish_copy(g, handle, ok);
}

tn_tape *copy_from_vectors(const subgraph *g) {
    tn_tensor *vectors[MAX_RESULTS];
    size_t count = 0;
    for (const record *r = g->factorization->next_result; r; r = r->next_result)
        vectors[count++] = r->result.saved;
    tn_tape *handle = tn_tape_begin(vectors, count);
    tape *copy = tape_of(g, handle);
    bool ok = copy;
    count = 0;
    for (const record *r = g->factorization->next_result; ok && r; r = r->next_result)
        ok = set_twin(copy, r, copy->sources[count++]);
    for (size_t i = 0; ok && i < g->count; i++)
        ok = !(g->calls[i]->follows & FOLLOWS_VECTORS) || copy_call(copy, g->calls[i]);
    return finish_copy(g, handle, ok);
}

/* Outside the subgraph, a copy from the side inputs starts at these. Going back so far keeps side
 * inputs equal that are computed twice. */
static bool is_root(const record *r, const subgraph *g) {
    return r && !r->follows && (!r->count || may_be_cut(r)) && !has_same_values(r, g);
}

/* The twin of a root is a product of the source, whose value is never read. */
static bool move_roots(tape *copy, const subgraph *g, const record *call, tn_rng *rng) {
    for (const value *v = call->operands; v < call->operands + call->count; v++) {
        if (!v->origin || !v->origin->moves || !is_root(v->origin->first_result, g) ||
            twin_of(copy, v->origin))
            continue;
        tn_tensor *moved = tn_multiply(tn_cast(copy->sources[0]->result.saved, v->dtype),
                                       random_direction(rng, v->dtype, shape_of_value(v)));
        if (!moved || !set_twin(copy, v->origin, find_record(copy, moved->id))) return false;
    }
    return true;
}

tn_tape *copy_from_side_inputs(const subgraph *g) {
    tn_tensor *source = tn_zeros(TN_F64, TN_SCALAR);
    tn_tape *handle = tn_tape_begin(&source, 1);
    tape *copy = tape_of(g, handle);
    tn_rng rng = tn_rng_from_seed(0);
    bool ok = copy;
    for (size_t i = 0; ok && i < g->count; i++) {
        record *r = g->calls[i];
        ok = !r->reaches_target || is_root(r, g) || has_same_values(r, g) ||
             (move_roots(copy, g, r, &rng) && copy_call(copy, r));
    }
    return finish_copy(g, handle, ok);
}
