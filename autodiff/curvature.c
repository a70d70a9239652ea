/* With first result w, further results v and gradients g_w and g_v, the Hessian is symmetric, so
 * the slope of g_v along a direction d of w is the gradient of d . g_w in v. Two new tapes get
 * copies of the records that follow the call. One finds g_w again while the other watches. */
#include "autodiff/curvature.h"

#include <string.h>

#include "autodiff/taint.h"

/* Finding g_w again passes later calls, whose own slopes would take exponential time to find again.
 */
typedef struct known_slopes {
    struct known_slopes *next;
    uint64_t result_id;
    tn_tensor *of[MAX_RESULTS];
} known_slopes;

static const char function[] = "gradients";

/* A copy's index has the twin of an original record under a key that no tensor has. */
static uint64_t key_of(const record *original) { return (uintptr_t)original | (uint64_t)1 << 62; }

static record *twin_of(const tape *copy, const record *original) {
    return original ? find_record(copy, key_of(original)) : NULL;
}

static bool is_same_call(const record *r, const record *call) {
    return r->count == 1 && r->op == call->op && r->operands[0].origin == call->operands[0].origin;
}

/* Only saved tensors can reach the ops of a sweep, so only they need to be found by id. */
static bool index_saved(tape *copy, const value *v, record *origin) {
    return !v->saved || !origin || find_record(copy, v->saved->id) ||
           set_record(copy, v->saved->id, origin, function);
}

static record *blank_twin(tape *copy, const record *original) {
    const size_t bytes = sizeof(record) + original->count * sizeof(value);
    record *twin = carve(copy, bytes, function);
    if (!twin || !set_record(copy, key_of(original), twin, function)) return NULL;
    memcpy(twin, original, bytes);
    twin->next_result = NULL;
    twin->gradient = NULL;
    twin->slices = NULL;
    if (twin->result.saved) tensor_retain(twin->result.saved);
    return twin;
}

/* Appends a twin of the call if it depends on the copy's sources. Dimensions and attributes stay in
 * the original's memory. */
static bool copy_call(tape *copy, const record *original) {
    bool depends = false;
    for (size_t i = 0; i < original->count; i++)
        depends |= twin_of(copy, original->operands[i].origin) != NULL;
    if (!depends) return true;
    record *first = blank_twin(copy, original);
    if (!first) return false;
    first->first_result = first;
    first->earlier = copy->latest;
    copy->latest = first;
    bool going = index_saved(copy, &first->result, first);
    for (size_t i = 0; i < first->count; i++) {
        value *operand = &first->operands[i];
        operand->origin = twin_of(copy, operand->origin);
        if (operand->saved) tensor_retain(operand->saved);
        going = going && index_saved(copy, operand, operand->origin);
    }
    for (record *last = first; going && (original = original->next_result);) {
        last = last->next_result = blank_twin(copy, original);
        if (last) last->first_result = first;
        going = last && index_saved(copy, &last->result, last);
    }
    return going;
}

/* The copy's sources stand for the results of `call`. */
static bool copy_calls(tape *copy, const tape *t, const record *call) {
    const record *target = find_record(t, t->sweep.target->id);
    size_t count = 0;
    for (const record *r = target->first_result; r; r = r->earlier) count++;
    const record **calls = carve(copy, count * sizeof(record *), function);
    if (!calls) return false;
    size_t at = count;
    for (const record *r = target->first_result; r; r = r->earlier) calls[--at] = r;

    bool going = true;
    const record *result = call->next_result;
    for (size_t i = 1; going && i < copy->source_count; i++, result = result->next_result)
        going = set_record(copy, key_of(result), copy->sources[i], function);
    for (; going && at < count; at++)
        going = is_same_call(calls[at], call)
                    ? set_record(copy, key_of(calls[at]), copy->sources[0], function)
                    : copy_call(copy, calls[at]);
    return going && set_record(copy, t->sweep.target->id, twin_of(copy, target), function);
}

/* A tape that has watched the first `count` results of the call from the start, or NULL. */
static tn_tape *begin_copy(const tape *t, const backward *b, size_t count, sweep_kind kind) {
    tn_tensor *results[MAX_RESULTS];
    for (size_t i = 0; i < count; i++) results[i] = result_value(b, i);
    tn_tape *handle = tn_tape_begin(results, count);
    tape *copy = handle ? find_tape(t->thread, handle, function) : NULL;
    if (!copy) return NULL;
    copy->sweep.kind = kind;
    if (kind == REPEATED_SWEEP) copy->sweep.known = t->sweep.known;
    if (copy_calls(copy, t, b->record)) return handle;
    tn_tape_end(handle);
    return NULL;
}

static bool differentiate_twice(const tape *t, const backward *b, tn_tensor *direction,
                                tn_tensor **slopes) {
    const size_t count = op_table[b->record->op].form->result_count;
    tn_tensor *gradient = NULL;
    tn_tape *outer = begin_copy(t, b, count, SWEEP_FOR_SLOPES);
    tn_tape *inner = outer ? begin_copy(t, b, 1, REPEATED_SWEEP) : NULL;
    bool done = inner && !tn_vjp(inner, t->sweep.target, t->sweep.seed, &gradient, 1);
    tn_tape_end(inner);
    done = done && !tn_vjp(outer, tn_to_dense(gradient), direction, slopes, count);
    tn_tape_end(outer);
    for (size_t i = 0; done && i < count; i++) done = (slopes[i] = tn_to_dense(slopes[i]));
    return done;
}

static tape *sweeping_tape(const backward *b) {
    observer *watcher = current_thread()->observers;
    while (find_record((tape *)watcher, b->result->id) != b->record) watcher = watcher->next;
    return (tape *)watcher;
}

sweep_kind kind_of_sweep(const backward *b) { return sweeping_tape(b)->sweep.kind; }

static bool may_read_first_result(const tape *t, const backward *b) {
    const record *r = t->latest;
    while (r && (r == b->record || !is_same_call(r, b->record))) r = r->earlier;
    return b->gradient || r;
}

tn_status find_slopes(const backward *b, tn_tensor *direction, tn_tensor *slopes[MAX_RESULTS]) {
    tape *t = sweeping_tape(b);
    known_slopes *known = t->sweep.known;
    if (t->sweep.kind != ORDINARY_SWEEP) {
        while (known && known->result_id != b->result->id) known = known->next;
        if (known) memcpy(slopes, known->of, sizeof known->of);
        return TN_OK;
    }
    if (!may_read_first_result(t, b)) return TN_OK;
    if (!differentiate_twice(t, b, direction, slopes) ||
        !(known = memory_allocate(t->thread, sizeof *known, function)))
        return t->thread->error;
    *known = (known_slopes){.next = t->sweep.known, .result_id = b->result->id};
    for (int i = 0; i < MAX_RESULTS; i++)
        known->of[i] = slopes[i] ? tensor_retain(slopes[i]) : NULL;
    t->sweep.known = known;
    return TN_OK;
}

void forget_slopes(tape *t) {
    while (t->sweep.known && t->sweep.kind == ORDINARY_SWEEP) {
        known_slopes *known = t->sweep.known;
        t->sweep.known = known->next;
        for (int i = 0; i < MAX_RESULTS; i++) tensor_drop(t->thread, known->of[i]);
        memory_free(t->thread, known);
    }
}
