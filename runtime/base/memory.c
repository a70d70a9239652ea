/* The shared cache, and the allocator under it.
 *
 * A request takes a cached block of its own size class, or else a new one. Shapes that change would
 * thus leave blocks of every class behind, so all that is held, in use or cached, has a budget of
 * twice the most that was ever in use. Past it, a request is cut out of a larger cached block, or
 * else the oldest blocks make way. Small blocks thus give way to large ones, which can serve any
 * size, and a loop settles down to allocating nothing. */
#include "runtime/base/memory.h"

#include <pthread.h>

#include "runtime/base/error.h"
#include "runtime/base/heap.h"
#include "runtime/base/reserve.h"
#include "runtime/base/system_allocator.h"
#include "runtime/base/table_cache.h"

enum { DEFAULT_CACHE_BYTES = 1 << 30, BUDGET_SLACK = 4 << 20 };

static struct {
    pthread_mutex_t lock;
    tn_allocator allocator;
    size_t capacity, bytes; /* of the cached blocks */
    size_t held;            /* all that has come from an allocator and not gone back */
    size_t used, most_used; /* the part of it that threads have */
    memory_block *by_class[UNCACHED_CLASS];
    memory_block *newest, *oldest; /* the same blocks, by age */
    heap pieces;                   /* the blocks that have been cut up */
} cache = {.lock = PTHREAD_MUTEX_INITIALIZER};

_Atomic size_t thread_cache_limit;

/* What threads in real time have freed, since they cannot lock the cache. */
static _Atomic(memory_block *) left_by_real_time;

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
    push_block(&cache.by_class[b->size_class], b);
    b->newer = NULL;
    b->older = cache.newest;
    *(b->older ? &b->older->newer : &cache.oldest) = b;
    cache.newest = b;
    cache.bytes += b->bytes;
}

static void unlink_block(memory_block *b) {
    remove_block(&cache.by_class[b->size_class], b);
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
        cache.held -= oldest->bytes;
        oldest->next = evicted;
        evicted = oldest;
    }
    unlock_cache();
    for (memory_block *next = NULL; evicted; evicted = next) {
        next = evicted->next;
        release_block(evicted);
    }
}

static void return_to_cache(memory_block *freed) {
    lock_cache();
    cache.used -= freed->bytes;
    if (freed->size_class == PIECE_CLASS) {
        memory_block *merged = heap_give_back(freed);
        if (!heap_remove_if_whole(merged)) {
            unlock_cache();
            return;
        }
        freed = merged - 1;
    }
    if (freed->size_class == UNCACHED_CLASS || freed->bytes > cache.capacity) {
        cache.held -= freed->bytes;
        unlock_cache();
        release_block(freed);
        return;
    }
    link_block(freed);
    shrink_and_unlock(cache.capacity);
}

static void return_all_to_cache(memory_block *list) {
    for (memory_block *next = NULL; list; list = next) {
        next = list->next;
        return_to_cache(list);
    }
}

void memory_free_shared(thread_state *thread, memory_block *freed) {
    if (freed->size_class == RESERVED_CLASS)
        reserve_give_back(thread, freed);
    else if (thread->reserve)
        pass_block(&left_by_real_time, freed);
    else
        return_to_cache(freed);
}

void memory_flush_thread(thread_state *thread) {
    if (thread->reserve) return;
    table_cache_flush(thread);
    return_all_to_cache(take_passed_blocks(&left_by_real_time));
    thread->cached_bytes = 0;
    for (size_t i = 0; i < THREAD_CACHE_CLASSES; i++) {
        memory_block *list = thread->cache[i];
        thread->cache[i] = NULL;
        return_all_to_cache(list);
    }
}

/* By how much a new block of `bytes` would pass the budget. Small blocks are never cut out of large
 * ones, since pieces cannot wait with their thread. They have more slack instead. */
static size_t excess_over_budget(size_t bytes, bool is_small) {
    const size_t peak = cache.used + bytes > cache.most_used ? cache.used + bytes : cache.most_used;
    const size_t limit = usage_limit();
    const size_t budget = (peak > limit / 2 ? limit : 2 * peak) + BUDGET_SLACK * (is_small ? 2 : 1);
    return cache.held + bytes > budget ? cache.held + bytes - budget : 0;
}

/* From a block that is cut up already, or else from the smallest larger one. */
static memory_block *cut_piece(size_t bytes) {
    memory_block *piece = heap_take(&cache.pieces, bytes);
    for (size_t i = size_class_of(bytes) + 1; !piece && i < UNCACHED_CLASS; i++) {
        memory_block *larger = cache.by_class[i];
        if (!larger) continue;
        unlink_block(larger);
        heap_add_region(&cache.pieces, larger + 1, larger->bytes - sizeof *larger);
        piece = heap_take(&cache.pieces, bytes);
    }
    if (piece) piece->size_class = PIECE_CLASS;
    return piece;
}

static void *hand_out_and_unlock(memory_block *b) {
    cache.used += b->bytes;
    if (cache.used > cache.most_used) cache.most_used = cache.used;
    unlock_cache();
    return b + 1;
}

void *memory_allocate_shared(thread_state *thread, size_t bytes, const char *function) {
    if (thread->reserve) return reserve_take(thread, bytes, function);
    return_all_to_cache(take_passed_blocks(&left_by_real_time));
    const size_t exact = block_bytes(bytes);
    const size_t size_class = size_class_of(exact);
    const bool is_small = size_class < THREAD_CACHE_CLASSES;
    lock_cache();
    memory_block *found = cache.by_class[size_class];
    if (found) {
        unlink_block(found);
        return hand_out_and_unlock(found);
    }
    const bool cacheable = exact <= cache.capacity;
    const size_t total = cacheable ? class_bytes(size_class) : exact;
    const size_t excess = excess_over_budget(total, is_small);
    if (excess && cacheable && !is_small && (found = cut_piece(exact)))
        return hand_out_and_unlock(found);

    const tn_allocator allocator = cache.allocator;
    const bool holds_blocks = cache.bytes || thread->cached_bytes;
    shrink_and_unlock(cache.bytes > excess ? cache.bytes - excess : 0);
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
    lock_cache();
    cache.held += total;
    return hand_out_and_unlock(found);
}

void *memory_allocate(thread_state *thread, size_t bytes, const char *function) {
    if (thread->reserve) return reserve_take(thread, bytes, function); /* counted whole */
    if (!usage_add_scratch(thread, bytes, function)) return NULL;
    memory_block *memory = memory_allocate_uncounted(thread, bytes, function);
    if (memory)
        memory[-1].scratch_bytes = bytes;
    else
        usage_remove_scratch(thread, bytes);
    return memory;
}

void *memory_allocate_array(thread_state *thread, size_t count, size_t size, const char *function) {
    ptrdiff_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes))
        return REFUSE(function, TN_ERROR_MEMORY, "out of memory for %zu items of %zu bytes", count,
                      size);
    return memory_allocate(thread, (size_t)bytes, function);
}

static void set_capacity_and_unlock(size_t bytes) {
    cache.capacity = bytes;
    thread_cache_limit = bytes < THREAD_CACHE_BYTES ? bytes : THREAD_CACHE_BYTES;
    shrink_and_unlock(bytes);
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(lock_cache, unlock_cache, unlock_cache);
}

/* A cache would hide misuse from AddressSanitizer. */
void memory_start(void) {
    lock_cache();
    cache.allocator = system_allocator;
    set_capacity_and_unlock(sanitizer_check ? 0 : DEFAULT_CACHE_BYTES);
}

void tn_set_cache_capacity(size_t bytes) {
    memory_flush_thread(current_thread());
    lock_cache();
    set_capacity_and_unlock(bytes);
}

void tn_trim_cache(void) {
    memory_flush_thread(current_thread());
    lock_cache();
    cache.most_used = cache.used;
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
