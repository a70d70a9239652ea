/* The header of every allocation, and the size classes by which free ones are listed. */
#ifndef RUNTIME_BASE_BLOCK_H
#define RUNTIME_BASE_BLOCK_H

#include <stdbool.h>
#include <stddef.h>

enum { MEMORY_ALIGNMENT = 64 };

/* No size has these classes. They mark a block that is too large to cache, a piece of a cached
 * block, and a piece of a real-time reserve. */
enum { UNCACHED_CLASS = 253, PIECE_CLASS, RESERVED_CLASS };

/* Stands before the memory that it describes. */
typedef struct memory_block {
    _Alignas(MEMORY_ALIGNMENT) struct memory_block *next; /* in a free list */
    union {
        struct memory_block *previous; /* in a doubly linked one */
        size_t scratch_bytes;          /* otherwise: what it adds to the count of usage.h */
    };
    size_t bytes, size_class; /* the header included */
    union {
        struct { /* a whole block from an allocator */
            struct memory_block *newer, *older;
            void (*release)(void *block, size_t bytes, void *user);
            void *user;
        };
        struct { /* a piece of a heap's region */
            struct heap *heap;
            struct memory_block *before; /* in memory; NULL for the first */
            bool is_free, is_last;
        };
    };
} memory_block;

/* The size of a block that holds `bytes`, which is at most PTRDIFF_MAX. */
static inline size_t block_bytes(size_t bytes) {
    return (bytes + 2 * sizeof(memory_block) - 1) / sizeof(memory_block) * sizeof(memory_block);
}

/* Four classes to each doubling, so that less than a fifth of a block is wasted. */
static inline size_t size_class_of(size_t bytes) {
    size_t last = bytes < 256 ? 255 : bytes - 1;
    if (last < 512) return last / 64; /* the same, sooner */
    size_t exponent = 63 ^ (size_t)__builtin_clzll(last);
    return (exponent - 7) * 4 + (last >> (exponent - 2) & 3);
}

/* The largest size in a class, which is what its whole blocks hold. */
static inline size_t class_bytes(size_t size_class) {
    return (size_t)(5 + size_class % 4) << (size_class / 4 + 5);
}

static inline void push_block(memory_block **list, memory_block *b) {
    b->previous = NULL;
    b->next = *list;
    if (b->next) b->next->previous = b;
    *list = b;
}

static inline void remove_block(memory_block **list, memory_block *b) {
    *(b->previous ? &b->previous->next : list) = b->next;
    if (b->next) b->next->previous = b->previous;
    b->scratch_bytes = 0;
}

#endif
