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

/* Append a copy of `name`, or of its first `length` bytes. */
tn_status names_add(const place *at, name_list *list, const char *name);
tn_status names_add_start(const place *at, name_list *list, const char *name, size_t length);

/* Readies the finished list for names_find. A repeated name fails with the code `if_repeated`. */
tn_status names_sort(const place *at, name_list *list, tn_status if_repeated);

/* The same for a list that may have repeats, of which names_find then always gives the same one. */
tn_status names_sort_with_repeats(const place *at, name_list *list);

/* The name's index, or the count if it is absent. */
size_t names_find(const name_list *list, const char *name);

void names_free(name_list *list);

/* Strings by key. Sort the keys before the first search. */
typedef struct {
    name_list keys, values;
} dictionary;

tn_status dictionary_add(const place *at, dictionary *pairs, const char *key, const char *value);

/* NULL if the key is absent. */
const char *dictionary_find(const dictionary *pairs, const char *key);

void dictionary_free(dictionary *pairs);

#endif
