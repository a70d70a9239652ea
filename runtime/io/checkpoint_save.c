#include "runtime/io/checkpoint.h"
#include "runtime/io/json.h"
#include "runtime/io/safetensors.h"

static tn_status describe_optimizer(const place *at, const tn_checkpoint *run, size_t number,
                                    json_t *optimizers) {
    const tn_optimizer *optimizer = run->optimizers[number];
    json_t *fields = json_pack("{s:s, s:[]}", "kind", tn_optimizer_kind(optimizer), "parameters");
    if (json_array_append_new(optimizers, fields)) return report_no_memory(at);
    for (size_t i = 0; i < tn_optimizer_parameter_count(optimizer); i++) {
        const char *name = parameter_name(at, run, number, i);
        if (!name) return tn_error_code();
        if (json_array_append_new(json_object_get(fields, "parameters"), json_string(name)))
            return report_no_memory(at);
    }
    return TN_OK;
}

static tn_status add_checksums(const place *at, const entry_list *list, json_t *sums) {
    for (size_t i = 0; i < list->names.count; i++) {
        if (check_text(at, "name", list->names.at[i])) return tn_error_code();
        const int64_t sum = checksum_of(at, list->tensors[i]);
        if (sum < 0) return tn_error_code();
        if (json_object_set_new(sums, list->names.at[i], json_integer(sum)))
            return report_no_memory(at);
    }
    return TN_OK;
}

/* Text to `free`, or NULL after an error. */
static char *manifest_text(const place *at, const tn_checkpoint *run, const entry_list *list) {
    json_t *manifest =
        json_pack("{s:i, s:[], s:{}}", "version", CHECKPOINT_VERSION, "optimizers", "crc32");
    if (!manifest) return REFUSE(at, TN_ERROR_MEMORY, "out of memory");
    tn_status status = add_checksums(at, list, json_object_get(manifest, "crc32"));
    for (size_t i = 0; !status && i < run->optimizer_count; i++)
        status = describe_optimizer(at, run, i, json_object_get(manifest, "optimizers"));
    char *text = status ? NULL : json_text(manifest);
    if (!status && !text) report_no_memory(at);
    json_decref(manifest);
    return text;
}

static tn_status save_entries(const place *at, const tn_checkpoint *run, const entry_list *list) {
    char *manifest = manifest_text(at, run, list);
    if (!manifest) return tn_error_code();
    const tn_status status = save_contents(
        at, &(contents){(const char *const *)list->names.at, list->tensors, list->names.count,
                        run->keys, run->values, run->metadata_count, manifest});
    free(manifest);
    return status;
}

tn_status tn_checkpoint_save(const char *path, const tn_checkpoint *checkpoint) {
    const place at = {"checkpoint_save", path, NULL};
    const file_format *format = format_of(&at);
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
