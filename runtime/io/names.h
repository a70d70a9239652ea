/* A list of distinct names, which keeps their order and finds one in logarithmic time. */
#ifndef RUNTIME_IO_NAMES_H
#define RUNTIME_IO_NAMES_H

#include "runtime/io/report.h"

/* All zeros is an empty list. */
typedef struct {
    char **at;
    size_t count, capacity;
    size_t *sorted; /* indices into `at` */
} name_list;

/* Appends a copy of the first `length` bytes of `name`. */
tn_status names_add(const place *at, name_list *list, const char *name, size_t length);

/* Readies the finished list for names_find. A repeated name fails with the code `if_repeated`. */
tn_status names_sort(const place *at, name_list *list, tn_status if_repeated);

/* The name's index, or the count if it is absent. */
size_t names_find(const name_list *list, const char *name);

void names_free(name_list *list);

#endif
