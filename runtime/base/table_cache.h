/* Tables that are slow to compute, such as a Fourier transform's twiddles. Each thread keeps those
 * that it used last, so finding one takes no lock. */
#ifndef RUNTIME_BASE_TABLE_CACHE_H
#define RUNTIME_BASE_TABLE_CACHE_H

#include "runtime/base/thread.h"

enum { TABLE_CACHE_ENTRIES = 32, TABLE_CACHE_BYTES = 64 << 20 };

typedef struct {
    int64_t size, kind;
} table_key;

/* Heads a block from memory_allocate. */
typedef struct cached_table {
    struct cached_table *older;
    table_key key;
    size_t bytes;
} cached_table;

/* Takes a table out of the cache, so that nothing can free it while it is in use; or gives NULL. */
cached_table *table_cache_take(thread_state *thread, table_key key);

/* Hands a table over, and frees the oldest ones that are past the limits: perhaps this one. */
void table_cache_keep(thread_state *thread, cached_table *table);

void table_cache_flush(thread_state *thread);

#endif
