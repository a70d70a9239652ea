#include "runtime/core/scope.h"

#include <inttypes.h>

#include "runtime/core/deferral.h"
#include "runtime/core/observer.h"

static void scope_unlink(tn_tensor *x) {
    if (!x->scope) return;
    *x->link = x->next;
    if (x->next) x->next->link = x->link;
    x->scope = NULL;
}

static inline void end_handle(thread_state *thread, tn_tensor *x) {
    scope_unlink(x);
    x->is_ended = true;
    if (LIKELY(has_one_reference(x))) {
        tensor_destroy(thread, x);
        return;
    }
    if (UNLIKELY(thread->pending) && x->base == x && x->data)
        thread->pending->retained_bytes += tensor_bytes(x);
    tensor_drop(thread, x);
}

static void close_observers(thread_state *thread, const scope_frame *scope) {
    for (observer *watcher = thread->observers; watcher;) {
        if (watcher->scope != scope) {
            watcher = watcher->next;
            continue;
        }
        watcher->close(watcher);
        watcher = thread->observers; /* a release callback may have changed the list */
    }
}

static void close_innermost(thread_state *thread) {
    scope_frame *scope = thread->scope;
    const bool is_users = scope->id;
    scope->id = 0; /* so that a release callback cannot end it again */
    if (thread->observers) close_observers(thread, scope);
    while (scope->tensors) end_handle(thread, scope->tensors);
    thread->scope = scope->outer;
    const bool stops_fusing = thread->deferring && !scope->outer_deferring;
    thread->deferring = scope->outer_deferring;
    if (UNLIKELY(stops_fusing && thread->pending))
        thread->pending->deferrer->finish(thread, scope->first_id);
    if (is_users && --thread->scope_depth >= INLINE_SCOPES) memory_free(thread, scope);
}

void close_all_scopes(thread_state *thread) {
    while (thread->scope) close_innermost(thread);
    close_observers(thread, NULL);
}

tn_scope tn_scope_begin(void) {
    thread_state *thread = current_thread();
    scope_frame *scope = thread->scope_depth < INLINE_SCOPES
                             ? &thread->frames[thread->scope_depth]
                             : memory_allocate(thread, sizeof *scope, "scope_begin");
    if (!scope) return 0;
    push_frame(thread, scope, (tn_scope)fresh_id(thread));
    thread->scope_depth++;
    return scope->id;
}

void tn_scope_end(tn_scope scope) {
    thread_state *thread = current_thread();
    /* A callback cannot reach past the library function that called it. */
    const scope_frame *frame = thread->scope;
    while (frame && frame->id && frame->id != scope) frame = frame->outer;
    if (!frame || !frame->id) {
        if (scope || thread->error == TN_OK)
            fail("scope_end", TN_ERROR_STATE, "scope %" PRId64 " is not open on this thread",
                 scope);
        return;
    }
    for (const scope_frame *outer = frame->outer; thread->scope != outer;) close_innermost(thread);
}

tn_tensor *tn_keep(tn_tensor *x) {
    if (!is_present(x) || !x->scope) return x;
    scope_frame *outer = x->scope->outer;
    scope_unlink(x);
    scope_link(outer, x);
    return x;
}

tn_tensor *tn_persist(tn_tensor *x) {
    if (is_present(x)) scope_unlink(x);
    return x;
}

void tn_release(tn_tensor *x) {
    if (!is_present(x)) return;
    if (UNLIKELY(x->is_ended))
        fail("release", TN_ERROR_STATE, "the handle has been released already, or its scope ended");
    else
        end_handle(current_thread(), x);
}

tn_tensor *composite_end(composite *c, tn_tensor *result) {
    thread_state *thread = c->thread;
    while (thread->scope != &c->frame) close_innermost(thread); /* left open by a callback */
    if (result && result->scope == &c->frame) tn_keep(result);
    close_innermost(thread);
    if (!c->outer_entry) span_end(thread, thread->entry, 0);
    thread->entry = c->outer_entry;
    thread->host_mode.is_checked = c->had_checked_mode;
    leave_standard_mode(&c->changed_float_mode);
    return result;
}

void deliver_results(tn_tensor *const *results, size_t count, tn_tensor *const *inputs,
                     tn_tensor **outputs) {
    if (!outputs || (!results && outputs == inputs)) return;
    for (size_t i = 0; i < count; i++) outputs[i] = results ? tn_keep(results[i]) : NULL;
}
