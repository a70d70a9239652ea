#include "runtime/base/heap.h"

/* The last piece of each region has a list apart, after all the classes. */
enum { REGION_ENDS = HEAP_LISTS - 1, MOST_TRIES = 8 };

static size_t list_of(const memory_block *piece) {
    return piece->is_last ? REGION_ENDS : size_class_of(piece->bytes);
}

static memory_block *piece_after(memory_block *piece) {
    return piece->is_last ? NULL : piece + piece->bytes / sizeof *piece;
}

static void list_as_free(memory_block *piece) {
    const size_t list = list_of(piece);
    push_block(&piece->heap->lists[list], piece);
    piece->heap->occupied[list / 64] |= (uint64_t)1 << list % 64;
    piece->is_free = true;
    if (!piece->is_last) piece_after(piece)->before = piece;
}

static void unlist(memory_block *piece) {
    heap *h = piece->heap;
    const size_t list = list_of(piece);
    remove_block(&h->lists[list], piece);
    if (!h->lists[list]) h->occupied[list / 64] &= ~((uint64_t)1 << list % 64);
    piece->is_free = false;
}

void heap_add_region(heap *h, void *start, size_t bytes) {
    memory_block *whole = start;
    *whole = (memory_block){.bytes = bytes, .heap = h, .is_last = true};
    list_as_free(whole);
}

/* The first list from that one on with a piece in it, or the last list. */
static size_t next_occupied(const heap *h, size_t list) {
    for (; list < HEAP_LISTS; list = (list | 63) + 1) {
        const uint64_t bits = h->occupied[list / 64] >> list % 64;
        if (bits) return list + (size_t)__builtin_ctzll(bits);
    }
    return REGION_ENDS;
}

/* Some pieces of the request's own class are too small. Any of a higher class will do. */
static memory_block *find_fit(const heap *h, size_t bytes) {
    const size_t own = size_class_of(bytes);
    memory_block *piece = h->lists[own];
    for (int tries = 0; piece && tries < MOST_TRIES; tries++, piece = piece->next)
        if (piece->bytes >= bytes) return piece;
    piece = h->lists[next_occupied(h, own + 1)];
    while (piece && piece->bytes < bytes) piece = piece->next;
    return piece;
}

memory_block *heap_take(heap *h, size_t bytes) {
    memory_block *piece = find_fit(h, bytes);
    if (!piece) return NULL;
    unlist(piece);
    if (piece->bytes == bytes) return piece;
    memory_block *rest = piece + bytes / sizeof *piece;
    *rest = (memory_block){
        .bytes = piece->bytes - bytes, .heap = h, .before = piece, .is_last = piece->is_last};
    piece->bytes = bytes;
    piece->is_last = false;
    list_as_free(rest);
    return piece;
}

static void absorb(memory_block *piece, const memory_block *after) {
    piece->bytes += after->bytes;
    piece->is_last = after->is_last;
}

memory_block *heap_give_back(memory_block *piece) {
    memory_block *before = piece->before;
    memory_block *after = piece_after(piece);
    if (after && after->is_free) {
        unlist(after);
        absorb(piece, after);
    }
    if (before && before->is_free) {
        unlist(before);
        absorb(before, piece);
        piece = before;
    }
    list_as_free(piece);
    return piece;
}

bool heap_remove_if_whole(memory_block *piece) {
    if (piece->before || !piece->is_last) return false;
    unlist(piece);
    return true;
}
