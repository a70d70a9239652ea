#include <stdlib.h>

#include "runtime/io/format.h"
#include "runtime/io/manifest.h"

static tn_status save_entries(const place *at, const tn_checkpoint *run, const entry_list *list) {
    char *text = manifest_text(at, run, list);
    if (!text) return tn_error_code();
    const tn_status status = save_contents(
        at, &(contents){(const char *const *)list->names.at, list->tensors, list->names.count,
                        run->keys, run->values, run->metadata_count, text});
    free(text);
    return status;
}

tn_status tn_checkpoint_save(const char *path, const tn_checkpoint *checkpoint) {
    const place at = {"checkpoint_save", path, NULL};
    const file_format *format = format_to_write(&at);
    if (!format) return tn_error_code();
    if (!format->has_metadata)
        return report(&at, TN_ERROR_ARGUMENT, "%s cannot hold a checkpoint, but .safetensors can",
                      format->extension);
    const tn_scope scope = tn_scope_begin();
    if (!scope) return report_pending(&at);
    entry_list list = {0};
    tn_status status = list_entries(&at, checkpoint, &list);
    if (!status) status = save_entries(&at, checkpoint, &list);
    free_entries(&list);
    tn_scope_end(scope);
    return status;
}
