/* Heapsort. */
#include "runtime/base/sort_items.h"

typedef struct {
    char *items;
    size_t size;
    int (*compare)(const void *, const void *);
} list;

static void swap(const list *l, size_t i, size_t j) {
    char *a = l->items + i * l->size;
    char *b = l->items + j * l->size;
    for (size_t k = 0; k < l->size; k++) {
        const char byte = a[k];
        a[k] = b[k];
        b[k] = byte;
    }
}

static int order(const list *l, size_t i, size_t j) {
    return l->compare(l->items + i * l->size, l->items + j * l->size);
}

static void sift_down(const list *l, size_t at, size_t count) {
    for (size_t child = 2 * at + 1; child < count; at = child, child = 2 * at + 1) {
        if (child + 1 < count && order(l, child, child + 1) < 0) child++;
        if (order(l, at, child) >= 0) return;
        swap(l, at, child);
    }
}

void sort_items(void *items, size_t count, size_t size,
                int (*compare)(const void *, const void *)) {
    const list l = {items, size, compare};
    for (size_t at = count / 2; at-- > 0;) sift_down(&l, at, count);
    for (size_t end = count; end-- > 1;) {
        swap(&l, 0, end);
        sift_down(&l, 0, end);
    }
}
