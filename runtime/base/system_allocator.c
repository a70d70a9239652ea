/* A step of training touches far more small pages than the TLB holds. So large blocks ask for huge
 * pages, and those of middling size are cut out of regions that do. A released block's
 * pages go back to the system at once, lest one block keep a whole region resident, and the region
 * goes back with its last block. */
#include "runtime/base/system_allocator.h"

#include <pthread.h>
#include <stdlib.h>

#include "runtime/base/heap.h"
#include "runtime/base/memory.h"

enum { REGION_BYTES = 4 * HUGE_PAGE, LEAST_PIECE_BYTES = 128 << 10 };

/* Cache colouring: blocks are staggered by multiples of COLOUR_BYTES, since buffers at the same
 * offset in their pages would compete for the same cache sets. */
enum { COLOURS = 11, COLOUR_BYTES = 89 * 64 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static heap regions;

static void lock_regions(void) { pthread_mutex_lock(&lock); }
static void unlock_regions(void) { pthread_mutex_unlock(&lock); }

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(lock_regions, unlock_regions, unlock_regions);
}

/* AddressSanitizer watches only what comes straight from malloc. */
static bool is_piece(size_t bytes) {
    return bytes >= LEAST_PIECE_BYTES && bytes < HUGE_PAGE && !sanitizer_check;
}

static void *allocate_aligned(size_t bytes) {
    void *memory = NULL;
    if (posix_memalign(&memory, bytes < HUGE_PAGE ? MEMORY_ALIGNMENT : HUGE_PAGE, bytes))
        return NULL;
    if (bytes >= HUGE_PAGE) prefer_huge_pages(memory, bytes);
    return memory;
}

static void *allocate_piece(size_t bytes) {
    bytes = block_bytes(bytes + COLOUR_BYTES);
    lock_regions();
    memory_block *piece = heap_take(&regions, bytes);
    unlock_regions();
    if (piece) return piece + 1;
    void *region = allocate_aligned(REGION_BYTES);
    if (!region) return NULL;
    lock_regions();
    heap_add_region(&regions, region, REGION_BYTES);
    piece = heap_take(&regions, bytes);
    unlock_regions();
    return piece + 1;
}

static void release_piece(memory_block *piece) {
    discard_pages(piece + 1, piece->bytes - sizeof *piece);
    lock_regions();
    memory_block *merged = heap_give_back(piece);
    const bool is_whole = heap_remove_if_whole(merged);
    unlock_regions();
    if (is_whole) free(merged);
}

static void *allocate(size_t bytes, void *user) {
    (void)user;
    static atomic_size_t large_blocks;
    if (is_piece(bytes)) return allocate_piece(bytes);
    const size_t shift = bytes < HUGE_PAGE ? 0 : large_blocks++ % COLOURS * COLOUR_BYTES;
    char *memory = allocate_aligned(bytes + shift);
    return memory ? memory + shift : NULL;
}

static void release(void *memory, size_t bytes, void *user) {
    (void)user;
    if (is_piece(bytes))
        release_piece((memory_block *)memory - 1);
    else
        free((char *)memory - (bytes < HUGE_PAGE ? 0 : (uintptr_t)memory % HUGE_PAGE));
}

const tn_allocator system_allocator = {.allocate = allocate, .release = release};
