/* The one entry point for memory. Free blocks wait in lists by size class, last in first out: small
 * ones with the thread that freed them, and the rest in a shared cache. */
#ifndef RUNTIME_BASE_MEMORY_H
#define RUNTIME_BASE_MEMORY_H

#include "runtime/base/thread.h"

enum { MEMORY_ALIGNMENT = 64, THREAD_CACHE_BYTES = 4 << 20, UNCACHED_CLASS = 255 };

/* Stands before the memory that it describes. */
typedef struct memory_block {
    _Alignas(MEMORY_ALIGNMENT) struct memory_block *next;
    struct memory_block *previous, *newer, *older; /* in the shared cache */
    size_t bytes, size_class;
    void (*release)(void *block, size_t bytes, void *user);
    void *user;
} memory_block;

/* Four classes to each doubling, so that less than a fifth of a block is wasted. */
static inline size_t size_class_of(size_t bytes) {
    size_t last = bytes < 256 ? 255 : bytes - 1;
    if (last < 512) return last / 64; /* the same, sooner */
    size_t exponent = 63 ^ (size_t)__builtin_clzll(last);
    return (exponent - 7) * 4 + (last >> (exponent - 2) & 3);
}

/* The largest size in a class, which is what its blocks hold. */
static inline size_t class_bytes(size_t size_class) {
    return (size_t)(5 + size_class % 4) << (size_class / 4 + 5);
}

extern _Atomic size_t thread_cache_limit;

/* Defined if AddressSanitizer is in the process, whether or not this library was built with it. It
 * reports an address that has been freed. */
extern void sanitizer_check(const void *address) __asm__("__asan_load1")
    __attribute__((weak, cold));

void *memory_allocate_shared(thread_state *thread, size_t bytes, const char *function);
void memory_free_shared(memory_block *freed);

/* Aligned memory, or NULL after an error in the name of `function`. `bytes` is at most PTRDIFF_MAX.
 */
static inline void *memory_allocate(thread_state *thread, size_t bytes, const char *function) {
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
    size_t cached_bytes = thread->cached_bytes + freed->bytes;
    if (UNLIKELY(freed->size_class >= THREAD_CACHE_CLASSES ||
                 cached_bytes > atomic_load_explicit(&thread_cache_limit, memory_order_relaxed))) {
        memory_free_shared(freed);
        return;
    }
    freed->next = thread->cache[freed->size_class];
    thread->cache[freed->size_class] = freed;
    thread->cached_bytes = cached_bytes;
}

/* memory_allocate for `count` items of `size` bytes, checked for overflow. */
void *memory_allocate_array(thread_state *thread, size_t count, size_t size, const char *function);

void memory_start(void);

/* Hands a thread's small blocks to the shared cache. */
void memory_flush_thread(thread_state *thread);

#endif
