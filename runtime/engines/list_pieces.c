#include "runtime/engines/list_pieces.h"

enum { PIECE_ELEMENTS = 8 << 10 };

list_pieces cut_list(thread_state *thread, tn_tensor *const *list, size_t count,
                     const char *function) {
    list_pieces pieces = {NULL, 0, 0};
    for (size_t i = 0; i < count; i++) {
        if (!goes_in_pieces(list[i])) continue;
        pieces.count += divide_up(list[i]->count, PIECE_ELEMENTS);
        pieces.elements += list[i]->count;
    }
    list_piece *next = pieces.at =
        memory_allocate_array(thread, (size_t)pieces.count, sizeof *pieces.at, function);
    for (size_t i = 0; next && i < count; i++) {
        const int64_t length = goes_in_pieces(list[i]) ? list[i]->count : 0;
        for (int64_t first = 0; first < length; first += PIECE_ELEMENTS)
            *next++ = (list_piece){0, i, first, least(PIECE_ELEMENTS, length - first)};
    }
    return pieces;
}
