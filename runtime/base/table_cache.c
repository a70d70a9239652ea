#include "runtime/base/table_cache.h"

#include "runtime/base/memory.h"
#include "runtime/base/usage.h"

cached_table *table_cache_take(thread_state *thread, table_key key) {
    for (cached_table **link = &thread->tables; *link; link = &(*link)->older) {
        cached_table *table = *link;
        if (table->key.size != key.size || table->key.kind != key.kind) continue;
        *link = table->older;
        return table;
    }
    return NULL;
}

static void free_from(thread_state *thread, cached_table **link) {
    while (*link) {
        cached_table *table = *link;
        *link = table->older;
        memory_free(thread, table);
    }
}

void table_cache_keep(thread_state *thread, cached_table *table) {
    if (table->bytes > TABLE_CACHE_BYTES) {
        memory_free(thread, table);
        return;
    }
    /* From here on it is cache, which the memory limit does not count. */
    memory_block *block = (memory_block *)table - 1;
    if (block->scratch_bytes) usage_remove_scratch(thread, block->scratch_bytes);
    block->scratch_bytes = 0;
    table->older = thread->tables;
    thread->tables = table;
    cached_table **link = &thread->tables;
    for (size_t count = 0, bytes = 0; *link && count < TABLE_CACHE_ENTRIES; count++) {
        bytes += (*link)->bytes;
        if (bytes > TABLE_CACHE_BYTES) break;
        link = &(*link)->older;
    }
    free_from(thread, link);
}

void table_cache_flush(thread_state *thread) { free_from(thread, &thread->tables); }
