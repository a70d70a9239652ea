/* Memory. Everything that libtenon allocates comes through one allocator and is cached for
 * reuse, so that a steady loop allocates nothing. These settings hold for the whole process. */
#ifndef TENON_MEMORY_H
#define TENON_MEMORY_H

#include "error.h"

TN_BEGIN_API

/* Bytes of tensor storage in use. The cache and wrapped memory do not count. */
size_t tn_live_bytes(void);

/* The most that tn_live_bytes has been since the start or the last reset. It is exact while one
 * thread makes tensors, and may be off by 64 KiB for each further one. */
size_t tn_peak_bytes(void);

void tn_reset_peak_bytes(void);

/* Makes a call fail with TN_ERROR_MEMORY if it would take the memory in use past `bytes`. That is
 * tn_live_bytes, and also scratch, tapes and the like, each to within 64 KiB for a thread. Handles
 * do not count. 0, the default, sets no limit. */
tn_status tn_set_memory_limit(size_t bytes);

/* The cache of free buffers follows the peak: with it, the library holds about twice the most that
 * it has had in use, or the memory limit if that is less. This caps the cache further, at 1 GiB by
 * default. Each thread also keeps up to 4 MiB of small buffers. 0 turns both off, which is the
 * default in a program that runs AddressSanitizer. */
void tn_set_cache_capacity(size_t bytes);

/* Returns the shared cache and this thread's own to the allocator, and forgets the peak that they
 * follow. A buffer that was cut up for smaller tensors stays until the last of them is released. */
void tn_trim_cache(void);

typedef struct {
    /* Returns `bytes` bytes, a multiple of 64, aligned to 64; or NULL. */
    void *(*allocate)(size_t bytes, void *user);
    void (*release)(void *block, size_t bytes, void *user);
    void *user;
    /* Room for later versions. It must be zeros, as an initializer leaves it. */
    void *reserved[4];
} tn_allocator;

/* Takes new memory from a copy of `allocator`, whose functions any thread may call; NULL restores
 * the default. Trims the cache. A block always goes back to the allocator that it came from,
 * but may be reused first: to be done with one, release its tensors and then call tn_trim_cache
 * on each thread that did. */
tn_status tn_set_allocator(const tn_allocator *allocator);

TN_END_API

#endif
