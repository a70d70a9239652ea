#include "runtime/base/reserve.h"

#include <string.h>

#include "runtime/base/error.h"
#include "runtime/base/heap.h"
#include "runtime/base/table_cache.h"

struct tn_reserve {
    heap pieces; /* first, so that a piece leads here. Only the thread in real time touches it */
    _Atomic(memory_block *) freed_elsewhere;
    atomic_size_t references; /* the handle, the thread that uses it, and each piece */
    atomic_bool in_use;
    size_t bytes;
    atomic_size_t peak_bytes;

    /* The thread's own cache, set aside so that whether a step fits does not depend on it. */
    memory_block *cache[THREAD_CACHE_CLASSES];
    size_t cached_bytes;
    cached_table *tables; /* likewise; and while it is not in use, those that were made in it */

    memory_block region[];
};

static void drop_reference(thread_state *thread, tn_reserve *reserve) {
    if (--reserve->references == 0) memory_free(thread, reserve);
}

/* Tables that rest in a reserve must not keep it alive. */
static size_t count_tables(const cached_table *table) {
    size_t count = 0;
    for (; table; table = table->older) count++;
    return count;
}

static void swap_tables(thread_state *thread, tn_reserve *reserve) {
    cached_table *threads = thread->tables;
    thread->tables = reserve->tables;
    reserve->tables = threads;
}

void *reserve_take(thread_state *thread, size_t bytes, const char *function) {
    tn_reserve *reserve = thread->reserve;
    for (memory_block *b = take_passed_blocks(&reserve->freed_elsewhere), *next; b; b = next) {
        next = b->next;
        heap_give_back(b);
    }
    memory_block *piece = heap_take(&reserve->pieces, block_bytes(bytes));
    if (!piece) {
        table_cache_flush(thread);
        piece = heap_take(&reserve->pieces, block_bytes(bytes));
    }
    if (!piece)
        return REFUSE(function, TN_ERROR_MEMORY,
                      "%zu bytes do not fit in what is left of the real-time reserve of %zu", bytes,
                      reserve->bytes);
    piece->size_class = RESERVED_CLASS;
    reserve->references++;
    const size_t end = (size_t)(piece - reserve->region) * sizeof *piece + piece->bytes;
    if (end > reserve->peak_bytes) reserve->peak_bytes = end;
    return piece + 1;
}

void reserve_give_back(thread_state *thread, memory_block *piece) {
    tn_reserve *reserve = (tn_reserve *)piece->heap;
    if (thread->reserve == reserve)
        heap_give_back(piece);
    else
        pass_block(&reserve->freed_elsewhere, piece);
    drop_reference(thread, reserve);
}

tn_reserve *tn_reserve_create(size_t bytes) {
    const char *name = "reserve_create";
    thread_state *thread = current_thread();
    if (thread->reserve) return REFUSE(name, TN_ERROR_STATE, "this thread is in real time");
    if (bytes == 0) return REFUSE(name, TN_ERROR_ARGUMENT, "the size is 0");
    if (bytes > PTRDIFF_MAX / 2)
        return REFUSE(name, TN_ERROR_MEMORY, "out of memory for %zu bytes", bytes);
    bytes = block_bytes(bytes) - sizeof(memory_block);
    tn_reserve *reserve = memory_allocate(thread, sizeof *reserve + bytes, name);
    if (!reserve) return NULL;
    memset(reserve, 0, sizeof *reserve + bytes); /* which also takes the page faults now */
    reserve->references = 1;
    reserve->bytes = bytes;
    heap_add_region(&reserve->pieces, reserve->region, bytes);
    return reserve;
}

static tn_status fail_null_reserve(const char *function) {
    const tn_status pending = tn_error_code();
    return pending ? pending : fail(function, TN_ERROR_ARGUMENT, "the reserve is NULL");
}

size_t tn_reserve_peak_bytes(const tn_reserve *reserve) {
    if (!reserve) fail_null_reserve("reserve_peak_bytes");
    return reserve ? reserve->peak_bytes : 0;
}

void tn_reserve_free(tn_reserve *reserve) {
    if (reserve) drop_reference(current_thread(), reserve);
}

tn_status tn_real_time_begin(tn_reserve *reserve) {
    const char *name = "real_time_begin";
    if (!reserve) return fail_null_reserve(name);
    thread_state *thread = current_thread();
    if (thread->reserve) return fail(name, TN_ERROR_STATE, "this thread is in real time already");
    if (atomic_exchange(&reserve->in_use, true))
        return fail(name, TN_ERROR_STATE, "another thread is using the reserve");
    reserve->references += 1 + count_tables(reserve->tables);
    swap_tables(thread, reserve);
    memcpy(reserve->cache, thread->cache, sizeof thread->cache);
    memset(thread->cache, 0, sizeof thread->cache);
    reserve->cached_bytes = thread->cached_bytes;
    thread->cached_bytes = THREAD_CACHE_BYTES; /* as if full, so that it takes nothing */
    thread->reserve = reserve;
    return TN_OK;
}

tn_status tn_real_time_end(void) {
    thread_state *thread = current_thread();
    tn_reserve *reserve = thread->reserve;
    if (!reserve) return fail("real_time_end", TN_ERROR_STATE, "this thread is not in real time");
    memory_block *cache[THREAD_CACHE_CLASSES];
    memcpy(cache, reserve->cache, sizeof cache);
    const size_t cached_bytes = reserve->cached_bytes;
    swap_tables(thread, reserve);
    reserve->references -= count_tables(reserve->tables);
    reserve->in_use = false;
    drop_reference(thread, reserve); /* still in real time, in case that is the last */
    memcpy(thread->cache, cache, sizeof cache);
    thread->cached_bytes = cached_bytes;
    thread->reserve = NULL;
    return TN_OK;
}
