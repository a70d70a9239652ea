/* Saving, whatever the format. */
#include "runtime/io/format.h"
#include "runtime/io/replacement.h"

static tn_status check_strings(const place *at, const char *what, const char *const *strings,
                               size_t count) {
    if (count && !strings) return report(at, TN_ERROR_ARGUMENT, "the array of %ss is NULL", what);
    for (size_t i = 0; i < count; i++)
        if (!strings[i]) return report(at, TN_ERROR_ARGUMENT, "%s %zu is NULL", what, i);
    return TN_OK;
}

static tn_status check_distinct(const place *at, const char *const *names, size_t count) {
    name_list list = {0};
    tn_status status = TN_OK;
    for (size_t i = 0; i < count && !status; i++) status = names_add(at, &list, names[i]);
    if (!status) status = names_sort(at, &list, TN_ERROR_ARGUMENT);
    names_free(&list);
    return status;
}

tn_status check_stored_tensor(const place *at, tn_tensor *x) {
    if (!x) return report_null(at, "the tensor");
    if (tn_layout_of(x) != TN_DENSE && tn_layout_of(x) != TN_PACKED)
        return report(at, TN_ERROR_DTYPE,
                      "files hold no sparse tensors or slices; use tn_to_dense");
    return TN_OK;
}

static tn_status check_tensor(const place *at, const file_format *format, tn_tensor *x) {
    const tn_status status = check_stored_tensor(at, x);
    if (status) return status;
    if (tn_layout_of(x) == TN_PACKED && !format->has_metadata)
        return report(at, TN_ERROR_DTYPE, "%s cannot hold packed weights, but .safetensors can",
                      format->extension);
    const tn_dtype dtype = tn_dtype_of(x);
    if (format->holds(dtype)) return TN_OK;
    const file_format *other = safetensors_format.holds(dtype) ? &safetensors_format : &npz_format;
    return report(at, TN_ERROR_DTYPE, "%s cannot hold %s, but %s can", format->extension,
                  tn_dtype_name(dtype), other->extension);
}

static tn_status check_contents(const place *at, const file_format *format, const contents *saved) {
    if (!format->has_names && saved->count != 1)
        return report(at, TN_ERROR_ARGUMENT, "%s holds one tensor, not %zu; use .npz",
                      format->extension, saved->count);
    if (!format->has_metadata && saved->metadata_count)
        return report(at, TN_ERROR_ARGUMENT, "%s cannot hold metadata, but .safetensors can",
                      format->extension);
    if (saved->count && !saved->tensors)
        return report(at, TN_ERROR_ARGUMENT, "the array of tensors is NULL");
    if (check_strings(at, "name", saved->names, saved->count) ||
        check_strings(at, "key", saved->keys, saved->metadata_count) ||
        check_strings(at, "value", saved->values, saved->metadata_count))
        return TN_ERROR_ARGUMENT;
    for (size_t i = 0; i < saved->count; i++) {
        const place entry = entry_of(at, saved->names[i]);
        const tn_status status = check_tensor(&entry, format, saved->tensors[i]);
        if (status) return status;
    }
    const tn_status status = check_distinct(at, saved->names, saved->count);
    return status ? status : check_distinct(at, saved->keys, saved->metadata_count);
}

tn_status save_contents(const place *at, const contents *saved) {
    const file_format *format = format_to_write(at);
    if (!format || check_contents(at, format, saved)) return tn_error_code();
    replacement next;
    tn_status status = replacement_begin(at, &next);
    if (!status) status = format->write(at, next.file, saved);
    if (!status) status = replacement_commit(at, &next);
    replacement_end(&next);
    return status;
}

tn_status tn_save(const char *path, const char *const *names, tn_tensor *const *tensors,
                  size_t count) {
    return save_contents(&(place){"save", path, NULL},
                         &(contents){names, tensors, count, NULL, NULL, 0, NULL});
}

tn_status tn_save_with_metadata(const char *path, const char *const *names,
                                tn_tensor *const *tensors, size_t count, const char *const *keys,
                                const char *const *values, size_t metadata_count) {
    return save_contents(&(place){"save_with_metadata", path, NULL},
                         &(contents){names, tensors, count, keys, values, metadata_count, NULL});
}
