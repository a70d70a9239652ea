#include "runtime/io/checkpoint.h"

#include <stdlib.h>
#include <zlib.h>

#include "runtime/io/pieces.h"
#include "runtime/io/safetensors.h"
#include "runtime/io/text.h"

enum { OWN_ENTRIES = 2, STATE_NAME_BYTES = 128 };

tn_status check_unused_room(const place *at, void *const reserved[RESERVED_FIELDS]) {
    for (size_t i = 0; i < RESERVED_FIELDS; i++)
        if (reserved[i])
            return report(at, TN_ERROR_ARGUMENT,
                          "the reserved field is not zeros: the struct is uninitialized, or is for "
                          "a version after " TN_VERSION);
    return TN_OK;
}

static tn_status check_arguments(const place *at, const tn_checkpoint *run) {
    const char *missing = !run                                       ? "the checkpoint"
                          : run->count && !run->names                ? "the array of names"
                          : run->count && !run->tensors              ? "the array of tensors"
                          : run->optimizer_count && !run->optimizers ? "the array of optimizers"
                          : run->rng_count && !run->rngs             ? "the array of streams"
                                                                     : NULL;
    if (missing) return report(at, TN_ERROR_ARGUMENT, "%s is NULL", missing);
    if (check_unused_room(at, run->reserved)) return TN_ERROR_ARGUMENT;
    for (size_t i = 0; i < run->count; i++) {
        if (!run->names[i]) return report(at, TN_ERROR_ARGUMENT, "name %zu is NULL", i);
        if (check_text(at, "name", run->names[i])) return TN_ERROR_ARGUMENT;
        const place entry = entry_of(at, run->names[i]);
        if (is_reserved_key(run->names[i]))
            return report(&entry, TN_ERROR_ARGUMENT,
                          "names that start with '" RESERVED_PREFIX "' are reserved");
        const tn_status status = check_stored_tensor(&entry, run->tensors[i]);
        if (status) return status;
        if (tn_layout_of(run->tensors[i]) == TN_PACKED)
            return report(&entry, TN_ERROR_DTYPE,
                          "packed weights never change, and are no part of a run; tn_save and "
                          "tn_bundle_get take them");
    }
    for (size_t i = 0; i < run->optimizer_count; i++)
        if (!run->optimizers[i]) return report_null(at, "an optimizer");
    return TN_OK;
}

static tn_status append(const place *at, entry_list *list, const char *name, tn_tensor *x) {
    if (!x) return report_pending(at);
    list->tensors[list->names.count] = x;
    return names_add(at, &list->names, name);
}

static tn_status append_state(const place *at, entry_list *list, const tn_optimizer *optimizer,
                              size_t number) {
    tn_status status = TN_OK;
    for (size_t i = 0; !status && i < tn_optimizer_state_count(optimizer); i++) {
        char name[STATE_NAME_BYTES];
        (void)snprintf(name, sizeof name, RESERVED_PREFIX "optimizer.%zu.%s", number,
                       tn_optimizer_state_name(optimizer, i));
        status = append(at, list, name, tn_optimizer_state(optimizer, i));
    }
    return status;
}

tn_status list_entries(const place *at, const tn_checkpoint *run, entry_list *list) {
    _Static_assert(sizeof(tn_rng) == 2 * sizeof(uint64_t), "a stream is a row of two u64");
    tn_status status = check_arguments(at, run);
    if (status) return status;
    size_t room = run->count + OWN_ENTRIES;
    for (size_t i = 0; i < run->optimizer_count; i++)
        room += tn_optimizer_state_count(run->optimizers[i]);
    list->tensors = calloc(room, sizeof(tn_tensor *));
    if (!list->tensors) return report_no_memory(at);
    for (size_t i = 0; !status && i < run->count; i++)
        status = append(at, list, run->names[i], run->tensors[i]);
    if (!status)
        status =
            append(at, list, RESERVED_PREFIX "step", tn_from_data(TN_I64, TN_SCALAR, &run->step));
    if (!status && run->rng_count)
        status = append(at, list, RESERVED_PREFIX "rngs",
                        tn_from_data(TN_U64, TN_SHAPE((int64_t)run->rng_count, 2), run->rngs));
    for (size_t i = 0; !status && i < run->optimizer_count; i++)
        status = append_state(at, list, run->optimizers[i], i);
    if (!status) status = map_memory(at, run->tensors, run->count, &list->memory);
    return status ? status : names_sort(at, &list->names, TN_ERROR_ARGUMENT);
}

void free_entries(entry_list *list) {
    names_free(&list->names);
    free(list->tensors);
    free(list->memory.sorted);
}

int64_t checksum_of(const place *at, tn_tensor *x) {
    pieces all = {.x = x};
    piece next;
    uLong sum = 0;
    tn_status status;
    do {
        status = next_piece(at, &all, &next);
        if (next.bytes) sum = crc32_z(sum, (const Bytef *)next.data, next.bytes);
    } while (!status && next.bytes);
    pieces_end(&all);
    return status ? -1 : (int64_t)sum;
}
