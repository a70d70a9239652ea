/* The one entry point for memory. Free blocks wait in lists by size class, last in first out: small
 * ones with the thread that freed them, and the rest in a shared cache. A thread in real time uses
 * its reserve instead. */
#ifndef RUNTIME_BASE_MEMORY_H
#define RUNTIME_BASE_MEMORY_H

#include "runtime/base/block.h"
#include "runtime/base/usage.h"

enum { THREAD_CACHE_BYTES = 4 << 20 };

extern _Atomic size_t thread_cache_limit;

/* Defined if AddressSanitizer is in the process, whether or not this library was built with it. It
 * reports an address that has been freed. */
extern void sanitizer_check(const void *address) __asm__("__asan_load1")
    __attribute__((weak, cold));

void *memory_allocate_shared(thread_state *thread, size_t bytes, const char *function);
void memory_free_shared(thread_state *thread, memory_block *freed);

/* Aligned memory, or NULL after an error in the name of `function`. `bytes` is at most PTRDIFF_MAX,
 * and counts against the memory limit as scratch. */
void *memory_allocate(thread_state *thread, size_t bytes, const char *function);

/* The same for `count` items of `size` bytes, checked for overflow. */
void *memory_allocate_array(thread_state *thread, size_t count, size_t size, const char *function);

/* The same for a tensor, whose elements are counted as live instead. */
static inline void *memory_allocate_uncounted(thread_state *thread, size_t bytes,
                                              const char *function) {
    size_t size_class = size_class_of(bytes + sizeof(memory_block));
    memory_block *found = size_class < THREAD_CACHE_CLASSES ? thread->cache[size_class] : NULL;
    if (UNLIKELY(!found)) return memory_allocate_shared(thread, bytes, function);
    thread->cache[size_class] = found->next;
    thread->cached_bytes -= found->bytes;
    return found + 1;
}

/* Any thread may free. NULL is allowed. */
static inline void memory_free(thread_state *thread, void *memory) {
    if (!memory) return;
    memory_block *freed = (memory_block *)memory - 1;
    if (UNLIKELY(freed->scratch_bytes)) {
        usage_remove_scratch(thread, freed->scratch_bytes);
        freed->scratch_bytes = 0;
    }
    size_t cached_bytes = thread->cached_bytes + freed->bytes;
    if (UNLIKELY(freed->size_class >= THREAD_CACHE_CLASSES ||
                 cached_bytes > atomic_load_explicit(&thread_cache_limit, memory_order_relaxed))) {
        memory_free_shared(thread, freed);
        return;
    }
    freed->next = thread->cache[freed->size_class];
    thread->cache[freed->size_class] = freed;
    thread->cached_bytes = cached_bytes;
}

/* A stack of blocks that any thread may add to without a lock, and that is emptied all at once. */
static inline void pass_block(_Atomic(memory_block *) *stack, memory_block *b) {
    b->next = atomic_load_explicit(stack, memory_order_relaxed);
    while (!atomic_compare_exchange_weak(stack, &b->next, b)) {
    }
}

static inline memory_block *take_passed_blocks(_Atomic(memory_block *) *stack) {
    return atomic_load_explicit(stack, memory_order_relaxed) ? atomic_exchange(stack, NULL) : NULL;
}

void memory_start(void);

/* Hands a thread's small blocks to the shared cache. */
void memory_flush_thread(thread_state *thread);

#endif
