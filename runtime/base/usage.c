#include "runtime/base/usage.h"

#include <pthread.h>

#include "runtime/base/error.h"

_Atomic ptrdiff_t reported_bytes, usage_ceiling;

static struct {
    pthread_mutex_t lock;
    thread_state *threads;
    _Atomic ptrdiff_t peak, limit;
} usage = {PTHREAD_MUTEX_INITIALIZER, NULL, 0, PTRDIFF_MAX};

static void lock_usage(void) { pthread_mutex_lock(&usage.lock); }
static void unlock_usage(void) { pthread_mutex_unlock(&usage.lock); }

static void update_ceiling_and_unlock(void) {
    usage_ceiling = usage.peak < usage.limit ? usage.peak : usage.limit;
    unlock_usage();
}

static void report_locked(thread_state *thread) {
    reported_bytes += thread->unreported_bytes;
    thread->unreported_bytes = 0;
}

static ptrdiff_t live_bytes_locked(void) {
    ptrdiff_t bytes = reported_bytes;
    for (const thread_state *thread = usage.threads; thread; thread = thread->next)
        bytes += thread->unreported_bytes;
    return bytes > 0 ? bytes : 0;
}

void usage_report(thread_state *thread) {
    lock_usage();
    report_locked(thread);
    unlock_usage();
}

static bool refuse(size_t bytes, ptrdiff_t live, const char *function) {
    fail(function, TN_ERROR_MEMORY,
         "%zu bytes, with %td in use, would pass the memory limit of %td", bytes, live,
         (ptrdiff_t)usage.limit);
    return false;
}

bool usage_allows(thread_state *thread, size_t bytes, const char *function) {
    ptrdiff_t live = reported_bytes + thread->unreported_bytes;
    return live < 0 || (ptrdiff_t)bytes <= usage.limit - live || refuse(bytes, live, function);
}

bool usage_add_checked(thread_state *thread, size_t bytes, const char *function) {
    lock_usage();
    report_locked(thread);
    ptrdiff_t live = live_bytes_locked();
    bool allowed = !bytes || (ptrdiff_t)bytes <= usage.limit - live;
    if (allowed) reported_bytes += (ptrdiff_t)bytes;
    if (allowed && live + (ptrdiff_t)bytes > usage.peak) usage.peak = live + (ptrdiff_t)bytes;
    update_ceiling_and_unlock();
    return allowed || refuse(bytes, live, function);
}

void usage_join(thread_state *thread) {
    lock_usage();
    thread->next = usage.threads;
    usage.threads = thread;
    unlock_usage();
}

void usage_leave(thread_state *thread) {
    lock_usage();
    report_locked(thread);
    thread_state **link = &usage.threads;
    while (*link != thread) link = &(*link)->next;
    *link = thread->next;
    unlock_usage();
}

/* Only the forking thread goes on in the child, where the others' memory will be reused. */
static void forget_other_threads(void) {
    bool listed = false;
    for (thread_state *thread = usage.threads; thread; thread = thread->next) {
        report_locked(thread);
        listed |= thread == &this_thread;
    }
    this_thread.next = NULL;
    usage.threads = listed ? &this_thread : NULL;
    unlock_usage();
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(lock_usage, unlock_usage, forget_other_threads);
}

size_t tn_live_bytes(void) {
    lock_usage();
    ptrdiff_t bytes = live_bytes_locked();
    unlock_usage();
    return (size_t)bytes;
}

size_t tn_peak_bytes(void) { return (size_t)usage.peak; }

void tn_reset_peak_bytes(void) {
    lock_usage();
    usage.peak = live_bytes_locked();
    update_ceiling_and_unlock();
}

tn_status tn_set_memory_limit(size_t bytes) {
    lock_usage();
    usage.limit = bytes && bytes < PTRDIFF_MAX ? (ptrdiff_t)bytes : PTRDIFF_MAX;
    update_ceiling_and_unlock();
    return TN_OK;
}
