#include "runtime/engines/list_pieces.h"

/* Long pieces make long streams, as far as enough of them remain. */
static int64_t piece_elements(int64_t elements) {
    enum { LEAST = 8 << 10, ENOUGH_PIECES = 128 };
    return round_up(elements / ENOUGH_PIECES + 1, LEAST);
}

list_pieces cut_list(thread_state *thread, tn_tensor *const *list, size_t count,
                     const char *function) {
    list_pieces pieces = {NULL, 0, 0};
    for (size_t i = 0; i < count; i++)
        if (goes_in_pieces(list[i])) pieces.elements += list[i]->count;
    const int64_t piece = piece_elements(pieces.elements);
    for (size_t i = 0; i < count; i++)
        if (goes_in_pieces(list[i])) pieces.count += divide_up(list[i]->count, piece);
    list_piece *next = pieces.at =
        memory_allocate_array(thread, (size_t)pieces.count, sizeof *pieces.at, function);
    for (size_t i = 0; next && i < count; i++) {
        const int64_t length = goes_in_pieces(list[i]) ? list[i]->count : 0;
        for (int64_t first = 0; first < length; first += piece)
            *next++ = (list_piece){0, i, first, least(piece, length - first)};
    }
    return pieces;
}
