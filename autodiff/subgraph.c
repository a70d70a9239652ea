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
    const backward b = {.gradient = gradient,
                        .result = r->result.saved,
                        .attributes = r->attributes,
                        .operand = operand,
                        .count = r->count,
                        .record = r};
    return partial_of(OP_custom, operand)->gradient(&b);
}

static tn_tensor *elementwise_backward(const tn_backward_call *call, void *original) {
    const record *r = original;
    if (!followed_by(&r->operands[call->operand]))
        return run_custom_rule(r, call->operand, call->gradient);
    return chain(call->gradient,
                 conjugated(run_custom_rule(r, call->operand, tn_ones_like(call->gradient))));
}

/* 1 or 0, or NaN after an error. */
static double is_elementwise(record *r) {
    const custom_attributes *custom = r->attributes;
    const tn_tensor *y = r->result.saved;
    tn_rng rng = tn_rng_from_seed(0);
    for (size_t i = 0; i < r->count; i++) {
        const tn_tensor *x = r->operands[i].saved;
        if (!followed_by(&r->operands[i])) continue;
        if (!custom->backward || x->dtype != y->dtype || !same_shape(&x->shape, &y->shape))
            return 0;
        const tn_backward_call call = {.gradient = random_direction(&rng, y->dtype, y->shape),
                                       .operand = i};
        tn_tensor *given = run_custom_rule(r, i, call.gradient);
        tn_tensor *error = tn_abs(tn_subtract(elementwise_backward(&call, r), given));
        tn_tensor *bound = tn_multiply(tn_abs(given), tn_num(64 * epsilon_of(y->dtype)));
        const double differs = tn_item(tn_any(tn_greater(error, bound), TN_ALL_AXES, 0));
        if (differs != 0) return 1 - differs;
    }
    return 1;
}

/* Finding the calls. */

static bool has_same_values(const record *r, const subgraph *g) {
    return r->count == 1 && r->op == g->factorization->op &&
           r->operands[0].origin == g->factorization->operands[0].origin;
}

static bool may_be_cut(const record *r) {
    return partial_of(r->op, 0)->flags & (MAY_MEET_TIES | IS_OPAQUE);
}

/* Sets `follows` in the records of a call's results. False after an error. */
static bool mark_call(subgraph *g, record *r, bool cuts_factorizations) {
    unsigned follows = 0;
    for (size_t i = 0; i < r->count; i++) follows |= followed_by(&r->operands[i]);
    if (follows && r->op == OP_custom) {
        const double stays = follows == FOLLOWS_VALUES ? is_elementwise(r) : 0;
        if (stays == 0) follows = 0;
        if (stays != 0 && stays != 1) return false;
    } else if (follows && cuts_factorizations && may_be_cut(r)) {
        follows = 0;
        g->has_cut_factorization = true;
    }
    for (size_t i = 0; follows && i < r->count; i++)
        g->has_side_inputs |= r->operands[i].origin && !followed_by(&r->operands[i]);
    if (r == g->factorization) follows = FOLLOWS_VECTORS;
    if (follows & FOLLOWS_VECTORS && dtype_in(r->result.dtype, DTYPES_INEXACT))
        g->epsilon = fmax(g->epsilon, epsilon_of(r->result.dtype));
    for (record *each = r; each; each = each->next_result) each->follows = follows;
    if (has_same_values(r, g)) r->follows = FOLLOWS_VALUES;
    return true;
}

bool find_subgraph(subgraph *g, const backward *b, bool cuts_factorizations) {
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
    while (at < g->count && mark_call(g, g->calls[at], cuts_factorizations)) at++;
    return at == g->count;
}

void free_subgraph(const subgraph *g) { memory_free(g->tape->thread, g->calls); }

/* Copying them. A copy's index has the twin of an original record under a key that no tensor has.
 */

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
    bool going = index_tensor(copy, first->result.saved, first);
    for (size_t i = 0; i < first->count; i++) {
        value *operand = &first->operands[i];
        operand->origin = twin_of(copy, operand->origin);
        if (operand->saved) tensor_retain(operand->saved);
        going = going && index_tensor(copy, operand->saved, operand->origin);
    }
    const record *original = call;
    for (record *last = first; going && (original = original->next_result);) {
        last = last->next_result = blank_twin(copy, original);
        if (last) last->first_result = first;
        going = last && index_tensor(copy, last->result.saved, last);
    }
    return going && (call->op != OP_custom || make_elementwise(copy, first, call));
}

static tape *tape_of(const subgraph *g, tn_tape *handle) {
    return handle ? find_tape(g->tape->thread, handle, function) : NULL;
}

/* Lets the copy follow the tensors at which the subgraph ends, or ends it after an error. */
static tn_tape *finish_copy(const subgraph *g, tn_tape *handle, bool going) {
    tape *copy = tape_of(g, handle);
    if (going) copy->rule_flags = g->tape->rule_flags;
    for (const kept_gradient *kept = g->tape->sweep.kept; going && kept; kept = kept->next)
        going = index_tensor(copy, kept->operand->saved, twin_of(copy, kept->operand->origin));
    if (going && index_tensor(copy, g->tape->sweep.target, twin_of(copy, g->target))) return handle;
    tn_tape_end(handle);
    return NULL;
}

tn_tape *copy_from_values(const subgraph *g) {
    tn_tape *handle = tn_tape_begin(&g->factorization->result.saved, 1);
    tape *copy = tape_of(g, handle);
    bool going = copy;
    for (size_t i = 0; going && i < g->count; i++) {
        record *r = g->calls[i];
        going = has_same_values(r, g) ? set_twin(copy, r, copy->sources[0])
                                      : !r->follows || copy_call(copy, r);
    }
    return finish_copy(g, handle, going);
}

tn_tape *copy_from_vectors(const subgraph *g) {
    tn_tensor *vectors[MAX_RESULTS];
    size_t count = 0;
    for (const record *r = g->factorization->next_result; r; r = r->next_result)
        vectors[count++] = r->result.saved;
    tn_tape *handle = tn_tape_begin(vectors, count);
    tape *copy = tape_of(g, handle);
    bool going = copy;
    count = 0;
    for (const record *r = g->factorization->next_result; going && r; r = r->next_result)
        going = set_twin(copy, r, copy->sources[count++]);
    for (size_t i = 0; going && i < g->count; i++)
        going = !(g->calls[i]->follows & FOLLOWS_VECTORS) || copy_call(copy, g->calls[i]);
    return finish_copy(g, handle, going);
}

/* Outside the subgraph, a copy from the side inputs starts at these. Going back so far keeps side
 * inputs equal that are computed twice. */
static bool is_root(const record *r, const subgraph *g) {
    return r && !r->follows && (!r->count || may_be_cut(r)) && !has_same_values(r, g);
}

/* The twin of a root is a product of the source, whose value is never read. */
static bool move_roots(tape *copy, const subgraph *g, const record *call, tn_rng *rng) {
    for (const value *v = call->operands; v < call->operands + call->count; v++) {
        if (!v->origin || !is_root(v->origin->first_result, g) || twin_of(copy, v->origin))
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
    bool going = copy;
    for (size_t i = 0; going && i < g->count; i++) {
        record *r = g->calls[i];
        going = is_root(r, g) || has_same_values(r, g) ||
                (move_roots(copy, g, r, &rng) && copy_call(copy, r));
    }
    return finish_copy(g, handle, going);
}
