#include "runtime/core/observer.h"

#include "runtime/core/deferral.h"

void observer_add(thread_state *thread, observer *watcher) {
    watcher->id = fresh_id(thread);
    watcher->scope = thread->scope;
    watcher->next = thread->observers;
    thread->observers = watcher;
}

void observer_remove(thread_state *thread, observer *watcher) {
    observer **link = &thread->observers;
    while (*link != watcher) link = &(*link)->next;
    *link = watcher->next;
}

void pause_observers(thread_state *thread) {
    for (observer *watcher = thread->observers; watcher; watcher = watcher->next) watcher->paused++;
}

void resume_observers(thread_state *thread) {
    for (observer *watcher = thread->observers; watcher; watcher = watcher->next) watcher->paused--;
}

bool is_observed(const thread_state *thread) {
    for (const observer *watcher = thread->observers; watcher; watcher = watcher->next)
        if (!watcher->paused) return true;
    return false;
}

bool is_sole_owner(tn_tensor *x) {
    return x->contiguous && has_one_reference(x) && has_one_reference(x->base) &&
           !x->base->storage.is_reshaped_copy && !x->base->storage.borrowed &&
           x->base->count == x->count;
}

void announce_write(thread_state *thread, const tn_tensor *x) {
    if (UNLIKELY(thread->pending)) thread->pending->deferrer->before_write(thread, x);
    tell_of_write(thread, x);
}

void tell_of_write(thread_state *thread, const tn_tensor *x) {
    storage *written = &x->base->storage;
    if (is_only_thread())
        atomic_store_explicit(&written->version, storage_version(x) + 1, memory_order_relaxed);
    else
        atomic_fetch_add_explicit(&written->version, 1, memory_order_relaxed);
    if (!atomic_load_explicit(&written->observed, memory_order_relaxed)) return;
    for (observer *watcher = thread->observers; watcher; watcher = watcher->next)
        watcher->on_write(watcher, x->base->id);
}

tn_status announce_transfer(thread_state *thread, const tn_tensor *destination,
                            const tn_tensor *source, bool overwrites, const char *function) {
    tn_status status = TN_OK;
    for (observer *watcher = thread->observers; watcher && !status; watcher = watcher->next)
        if (!watcher->paused)
            status = watcher->on_transfer(watcher, destination, source, overwrites, function);
    return status;
}
