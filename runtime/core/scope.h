/* Scopes from the inside: who owns a handle, and the scope that a composite op works in. */
#ifndef RUNTIME_CORE_SCOPE_H
#define RUNTIME_CORE_SCOPE_H

#include "runtime/base/profile.h"
#include "runtime/core/tensor.h"

/* Gives a handle without an owner to `scope`, or to the caller if that is NULL. */
static inline void scope_link(scope_frame *scope, tn_tensor *x) {
    x->scope = scope;
    x->is_ended = false;
    if (!scope) return;
    x->next = scope->tensors;
    x->link = &scope->tensors;
    if (x->next) x->next->link = &x->next;
    scope->tensors = x;
}

/* Turns a reference from one of the makers into a handle for the user. NULL passes through. */
static inline tn_tensor *adopt(thread_state *thread, tn_tensor *x) {
    if (x) scope_link(thread->scope, x);
    return x;
}

/* Field by field: a copy of a struct that was just built stalls on its stores. */
static inline void push_frame(thread_state *thread, scope_frame *frame, tn_scope id) {
    frame->outer = thread->scope;
    frame->tensors = NULL;
    frame->id = id;
    frame->outer_deferring = thread->deferring;
    frame->first_id = thread->next_id;
    thread->scope = frame;
}

/* A function built from other ops runs between composite_begin and composite_end. Its temporaries
 * are freed on return, its errors carry its own name, and beginning cannot fail. Its ops run at
 * once, even in a fused scope, so it may read their results. */
typedef struct {
    scope_frame frame;
    thread_state *thread;
    const char *outer_entry;
    bool changed_float_mode, had_checked_mode;
    host_call callback; /* if it is the scope of one */
} composite;

/* Directly inside another composite, whose name, float mode and fusing it shares. */
static inline void composite_begin_inner(thread_state *thread, composite *c) {
    push_frame(thread, &c->frame, 0);
    c->thread = thread;
    c->changed_float_mode = false;
    c->had_checked_mode = thread->host_mode.is_checked;
    c->outer_entry = thread->entry;
}

static inline void composite_begin_on(thread_state *thread, composite *c, const char *function) {
    composite_begin_inner(thread, c);
    c->changed_float_mode = !c->had_checked_mode && enter_standard_mode();
    thread->host_mode.is_checked = true;
    thread->deferring = NULL;
    if (thread->entry) return;
    thread->entry = function;
    span_begin(thread);
}

static inline void composite_begin(composite *c, const char *function) {
    composite_begin_on(current_thread(), c, function);
}

/* For one that reads no elements but through the gate: its ops fuse if the caller's do. */
static inline void composite_begin_fusable(composite *c, const char *function) {
    composite_begin(c, function);
    c->thread->deferring = c->frame.outer_deferring;
}

/* Returns `result`, which passes to the outer scope if it was made inside. */
tn_tensor *composite_end(composite *c, tn_tensor *result);

/* Inside a composite, passes `count` results out through `outputs`. If `results` is NULL, it sets
 * `outputs` to NULLs instead, unless they are the `inputs`. */
void deliver_results(tn_tensor *const *results, size_t count, tn_tensor *const *inputs,
                     tn_tensor **outputs);

/* Ends a thread's scopes and observers. */
void close_all_scopes(thread_state *thread);

#endif
