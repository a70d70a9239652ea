/* What saving and restoring a checkpoint share. docs/files.md has the layout. */
#ifndef RUNTIME_IO_CHECKPOINT_H
#define RUNTIME_IO_CHECKPOINT_H

#include "runtime/io/footprint.h"
#include "runtime/io/names.h"

/* A run as the entries of its file: the caller's tensors, the step, the streams if there are any,
 * and each optimizer's state. All zeros is an empty list. */
typedef struct {
    name_list names;
    tn_tensor **tensors; /* the caller's, or in the current scope */
    memory_map memory;   /* of the caller's */
} entry_list;

/* Checks the arguments, and lists them. free_entries follows even if it fails. */
tn_status list_entries(const place *at, const tn_checkpoint *run, entry_list *list);
void free_entries(entry_list *list);

/* Fails unless the room that a public struct keeps for later versions is zeros. */
enum { RESERVED_FIELDS = 4 };
tn_status check_unused_room(const place *at, void *const reserved[RESERVED_FIELDS]);

/* The CRC-32 of the tensor's bytes as a file has them, or -1 after an error. */
int64_t checksum_of(const place *at, tn_tensor *x);

#endif
