/* The shared cache, and the allocator under it. */
#include "runtime/base/memory.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "runtime/base/error.h"

enum { HUGE_PAGE = 2 << 20, COLOURS = 11, COLOUR_BYTES = 89 * 64, DEFAULT_CACHE_BYTES = 1 << 30 };

static void *system_allocate(size_t bytes, void *user) {
    (void)user;
    static atomic_size_t large_blocks;
    /* Buffers at one offset in their huge pages would meet in the same cache sets. */
    const size_t shift = bytes < HUGE_PAGE ? 0 : large_blocks++ % COLOURS * COLOUR_BYTES;
    void *memory = NULL;
    if (posix_memalign(&memory, bytes < HUGE_PAGE ? MEMORY_ALIGNMENT : HUGE_PAGE, bytes + shift))
        return NULL;
    if (bytes < HUGE_PAGE) return memory;
    (void)madvise(memory, bytes + shift, MADV_HUGEPAGE);
    return (char *)memory + shift;
}

static void system_release(void *memory, size_t bytes, void *user) {
    (void)user;
    free((char *)memory - (bytes < HUGE_PAGE ? 0 : (uintptr_t)memory % HUGE_PAGE));
}

static const tn_allocator system_allocator = {.allocate = system_allocate,
                                              .release = system_release};

/* A cached block is in its class's list, and in one list by age from which the oldest is evicted.
 */
static struct {
    pthread_mutex_t lock;
    tn_allocator allocator;
    size_t limit, bytes;
    memory_block *by_class[UNCACHED_CLASS];
    memory_block *newest, *oldest;
} cache = {.lock = PTHREAD_MUTEX_INITIALIZER};

_Atomic size_t thread_cache_limit;

static void lock_cache(void) { pthread_mutex_lock(&cache.lock); }
static void unlock_cache(void) { pthread_mutex_unlock(&cache.lock); }

static memory_block *allocate_block(const tn_allocator *allocator, size_t bytes) {
    HOST_FLOAT_MODE;
    return allocator->allocate(bytes, allocator->user);
}

static void release_block(memory_block *b) {
    HOST_FLOAT_MODE;
    b->release(b, b->bytes, b->user);
}

static void link_block(memory_block *b) {
    b->previous = b->newer = NULL;
    b->next = cache.by_class[b->size_class];
    b->older = cache.newest;
    if (b->next) b->next->previous = b;
    *(b->older ? &b->older->newer : &cache.oldest) = b;
    cache.by_class[b->size_class] = cache.newest = b;
    cache.bytes += b->bytes;
}

static void unlink_block(memory_block *b) {
    *(b->previous ? &b->previous->next : &cache.by_class[b->size_class]) = b->next;
    if (b->next) b->next->previous = b->previous;
    *(b->newer ? &b->newer->older : &cache.newest) = b->older;
    *(b->older ? &b->older->newer : &cache.oldest) = b->newer;
    cache.bytes -= b->bytes;
}

/* Evicts down to `bytes`. The allocator runs with the lock dropped, since it may be the user's. */
static void shrink_and_unlock(size_t bytes) {
    memory_block *evicted = NULL;
    while (cache.bytes > bytes) {
        memory_block *oldest = cache.oldest;
        unlink_block(oldest);
        oldest->next = evicted;
        evicted = oldest;
    }
    unlock_cache();
    for (memory_block *next = NULL; evicted; evicted = next) {
        next = evicted->next;
        release_block(evicted);
    }
}

void memory_free_shared(memory_block *freed) {
    lock_cache();
    if (freed->size_class == UNCACHED_CLASS || freed->bytes > cache.limit) {
        unlock_cache();
        release_block(freed);
        return;
    }
    link_block(freed);
    shrink_and_unlock(cache.limit);
}

void memory_flush_thread(thread_state *thread) {
    for (size_t i = 0; i < THREAD_CACHE_CLASSES; i++) {
        while (thread->cache[i]) {
            memory_block *first = thread->cache[i];
            thread->cache[i] = first->next;
            memory_free_shared(first);
        }
    }
    thread->cached_bytes = 0;
}

void *memory_allocate_shared(thread_state *thread, size_t bytes, const char *function) {
    size_t total =
        (bytes + 2 * sizeof(memory_block) - 1) / sizeof(memory_block) * sizeof(memory_block);
    size_t size_class = size_class_of(total);
    lock_cache();
    memory_block *found = cache.by_class[size_class];
    if (found) unlink_block(found);
    const tn_allocator allocator = cache.allocator;
    const bool cacheable = total <= cache.limit;
    const bool holds_blocks = cache.bytes || thread->cached_bytes;
    unlock_cache();
    if (found) return found + 1;

    if (cacheable) total = class_bytes(size_class);
    found = allocate_block(&allocator, total);
    if (!found && holds_blocks) {
        tn_trim_cache();
        found = allocate_block(&allocator, total);
    }
    if (!found) return REFUSE(function, TN_ERROR_MEMORY, "out of memory for %zu bytes", bytes);
    *found = (memory_block){.bytes = total,
                            .size_class = cacheable ? size_class : UNCACHED_CLASS,
                            .release = allocator.release,
                            .user = allocator.user};
    return found + 1;
}

void *memory_allocate_array(thread_state *thread, size_t count, size_t size, const char *function) {
    ptrdiff_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes))
        return REFUSE(function, TN_ERROR_MEMORY, "out of memory for %zu items of %zu bytes", count,
                      size);
    return memory_allocate(thread, (size_t)bytes, function);
}

static void set_limit_and_unlock(size_t bytes) {
    cache.limit = bytes;
    thread_cache_limit = bytes ? THREAD_CACHE_BYTES : 0;
    shrink_and_unlock(bytes);
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(lock_cache, unlock_cache, unlock_cache);
}

/* A cache would hide misuse from AddressSanitizer. */
void memory_start(void) {
    lock_cache();
    cache.allocator = system_allocator;
    set_limit_and_unlock(sanitizer_check ? 0 : DEFAULT_CACHE_BYTES);
}

void tn_set_cache_capacity(size_t bytes) {
    memory_flush_thread(current_thread());
    lock_cache();
    set_limit_and_unlock(bytes);
}

void tn_trim_cache(void) {
    memory_flush_thread(current_thread());
    lock_cache();
    shrink_and_unlock(0);
}

tn_status tn_set_allocator(const tn_allocator *allocator) {
    if (allocator && !(allocator->allocate && allocator->release))
        return fail("set_allocator", TN_ERROR_ARGUMENT, "allocate or release is NULL");
    if (allocator &&
        check_reserved("set_allocator", allocator->reserved, sizeof allocator->reserved))
        return TN_ERROR_ARGUMENT;
    memory_flush_thread(current_thread());
    lock_cache();
    cache.allocator = allocator ? *allocator : system_allocator;
    shrink_and_unlock(0);
    return TN_OK;
}
