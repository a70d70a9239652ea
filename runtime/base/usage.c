#include "runtime/base/usage.h"

#include <pthread.h>

#include "runtime/base/error.h"

_Atomic ptrdiff_t reported_bytes, usage_ceiling;

static struct {
    pthread_mutex_t lock;
    _Atomic(thread_state *) threads;
    _Atomic ptrdiff_t peak, scratch, limit;
} usage = {.lock = PTHREAD_MUTEX_INITIALIZER, .limit = PTRDIFF_MAX};

static void lock_usage(void) { pthread_mutex_lock(&usage.lock); }
static void unlock_usage(void) { pthread_mutex_unlock(&usage.lock); }

/* One thread may report its release of scratch before another has reported taking it. */
static ptrdiff_t scratch_bytes(void) {
    const ptrdiff_t scratch = usage.scratch;
    return scratch > 0 ? scratch : 0;
}

static void update_ceiling_and_unlock(void) {
    const ptrdiff_t room = usage.limit - scratch_bytes();
    usage_ceiling = usage.peak < room ? usage.peak : room;
    unlock_usage();
}

static void raise_peak(ptrdiff_t live) {
    ptrdiff_t peak = usage.peak;
    while (live > peak && !atomic_compare_exchange_weak(&usage.peak, &peak, live)) {
    }
}

static void report_locked(thread_state *thread) {
    reported_bytes += thread->unreported_bytes;
    thread->unreported_bytes = 0;
}

static void report_scratch_locked(thread_state *thread) {
    usage.scratch += thread->unreported_scratch;
    thread->unreported_scratch = 0;
}

static ptrdiff_t live_bytes_locked(void) {
    ptrdiff_t bytes = reported_bytes;
    for (const thread_state *thread = usage.threads; thread; thread = thread->next)
        bytes += thread->unreported_bytes;
    return bytes > 0 ? bytes : 0;
}

void usage_report(thread_state *thread) {
    if (thread->reserve) return;
    lock_usage();
    report_locked(thread);
    unlock_usage();
}

static bool refuse(size_t bytes, ptrdiff_t used, const char *function) {
    fail(function, TN_ERROR_MEMORY,
         "%zu bytes, with %td in use, would pass the memory limit of %td", bytes, used,
         (ptrdiff_t)usage.limit);
    return false;
}

static bool fits(size_t bytes, ptrdiff_t used) {
    return !bytes || used < 0 || (ptrdiff_t)bytes <= usage.limit - used;
}

bool usage_allows(thread_state *thread, size_t bytes, const char *function) {
    const ptrdiff_t used = reported_bytes + thread->unreported_bytes + scratch_bytes();
    return thread->reserve || fits(bytes, used) || refuse(bytes, used, function);
}

bool usage_add_checked(thread_state *thread, size_t bytes, const char *function) {
    if (thread->reserve) {
        thread->unreported_bytes += (ptrdiff_t)bytes;
        raise_peak(reported_bytes + thread->unreported_bytes);
        return true;
    }
    lock_usage();
    report_locked(thread);
    const ptrdiff_t live = live_bytes_locked();
    const ptrdiff_t used = live + scratch_bytes();
    const bool allowed = fits(bytes, used);
    if (allowed) reported_bytes += (ptrdiff_t)bytes;
    if (allowed) raise_peak(live + (ptrdiff_t)bytes);
    update_ceiling_and_unlock();
    return allowed || refuse(bytes, used, function);
}

bool usage_add_scratch(thread_state *thread, size_t bytes, const char *function) {
    if (bytes <= UNREPORTED_LIMIT &&
        thread->unreported_scratch + (ptrdiff_t)bytes <= UNREPORTED_LIMIT) {
        thread->unreported_scratch += (ptrdiff_t)bytes;
        return true;
    }
    /* Nothing that large can be allocated, and a few of them would overflow the count. */
    if (bytes > PTRDIFF_MAX / 256)
        return fail(function, TN_ERROR_MEMORY, "out of memory for %zu bytes", bytes), false;
    lock_usage();
    report_scratch_locked(thread);
    const ptrdiff_t used = live_bytes_locked() + scratch_bytes();
    const bool allowed = fits(bytes, used);
    if (allowed) usage.scratch += (ptrdiff_t)bytes;
    update_ceiling_and_unlock();
    return allowed || refuse(bytes, used, function);
}

void usage_remove_scratch(thread_state *thread, size_t bytes) {
    thread->unreported_scratch -= (ptrdiff_t)bytes;
    /* Below 0, some that was reported is free again, and must not go on counting. */
    if (thread->unreported_scratch >= 0 || thread->reserve) return;
    lock_usage();
    report_scratch_locked(thread);
    update_ceiling_and_unlock();
}

size_t usage_limit(void) { return (size_t)usage.limit; }

void usage_join(thread_state *thread) {
    thread->next = usage.threads;
    while (!atomic_compare_exchange_weak(&usage.threads, &thread->next, thread)) {
    }
}

void usage_leave(thread_state *thread) {
    lock_usage();
    report_locked(thread);
    report_scratch_locked(thread);
    thread_state *before = thread;
    if (!atomic_compare_exchange_strong(&usage.threads, &before, thread->next)) {
        while (before->next != thread) before = before->next;
        before->next = thread->next;
    }
    update_ceiling_and_unlock();
}

/* Only the forking thread goes on in the child, where the others' memory will be reused. */
static void forget_other_threads(void) {
    bool listed = false;
    for (thread_state *thread = usage.threads; thread; thread = thread->next) {
        report_locked(thread);
        report_scratch_locked(thread);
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
