/* A restore reads and checks everything first, and only then writes. */
#include <string.h>

#include "runtime/io/checkpoint.h"
#include "runtime/io/json.h"
#include "runtime/io/quantized.h"
#include "runtime/io/safetensors.h"

typedef struct {
    place at;
    tn_checkpoint *run;
    tn_bundle *bundle;
    json_t *manifest;   /* NULL for a file that is no checkpoint */
    entry_list entries; /* the run's, which the file's tensors replace one by one */
} restoring;

static tn_status report_damaged_manifest(const restoring *r) {
    return report(&r->at, TN_ERROR_FORMAT, "damaged: the metadata '" CHECKPOINT_KEY "' is %.160s",
                  r->bundle->manifest);
}

static tn_status read_manifest(restoring *r) {
    if (!r->bundle->manifest && !r->run->optimizer_count && !r->run->rng_count) return TN_OK;
    if (!r->bundle->manifest)
        return report(&r->at, TN_ERROR_FORMAT,
                      "no checkpoint: without the metadata '" CHECKPOINT_KEY
                      "', it can restore tensors, but no optimizer or stream");
    const source text = text_source(&r->at, r->bundle->manifest);
    if (read_json(&text, &r->manifest, NULL)) return tn_error_code();
    const json_t *version = json_object_get(r->manifest, "version");
    if (json_is_integer(version) && json_integer_value(version) != CHECKPOINT_VERSION)
        return report(&r->at, TN_ERROR_FORMAT,
                      "the checkpoint has version %lld, and this release reads %d",
                      (long long)json_integer_value(version), CHECKPOINT_VERSION);
    return json_is_integer(version) && json_is_array(json_object_get(r->manifest, "optimizers")) &&
                   json_is_object(json_object_get(r->manifest, "crc32"))
               ? TN_OK
               : report_damaged_manifest(r);
}

static tn_status match_optimizer(const restoring *r, size_t number, const json_t *saved) {
    const tn_optimizer *optimizer = r->run->optimizers[number];
    const char *kind = json_string_value(json_object_get(saved, "kind"));
    const json_t *names = json_object_get(saved, "parameters");
    if (!kind || !json_is_array(names)) return report_damaged_manifest(r);
    if (strcmp(kind, tn_optimizer_kind(optimizer)) != 0)
        return report(&r->at, TN_ERROR_ARGUMENT, "optimizer %zu is %s, and in the file %.160s",
                      number, tn_optimizer_kind(optimizer), kind);
    if (json_array_size(names) != tn_optimizer_parameter_count(optimizer))
        return report(&r->at, TN_ERROR_ARGUMENT,
                      "optimizer %zu has %zu parameters, and in the file %zu", number,
                      tn_optimizer_parameter_count(optimizer), json_array_size(names));
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *then = json_string_value(json_array_get(names, i));
        if (!then) return report_damaged_manifest(r);
        const char *now = parameter_name(&r->at, r->run, number, i);
        if (!now) return tn_error_code();
        if (strcmp(now, then) != 0)
            return report(&r->at, TN_ERROR_ARGUMENT,
                          "parameter %zu of optimizer %zu is '%.160s', and in the file '%.160s'", i,
                          number, now, then);
    }
    return TN_OK;
}

static tn_status match_optimizers(const restoring *r) {
    const json_t *saved = json_object_get(r->manifest, "optimizers");
    const size_t count = r->run->optimizer_count;
    if (count && count != json_array_size(saved))
        return report(&r->at, TN_ERROR_ARGUMENT, "%zu optimizers, and the file has %zu", count,
                      json_array_size(saved));
    tn_status status = TN_OK;
    for (size_t i = 0; !status && i < count; i++)
        status = match_optimizer(r, i, json_array_get(saved, i));
    return status;
}

static tn_status match_names(const restoring *r) {
    const name_list *saved = &r->bundle->names;
    const name_list *wanted = &r->entries.names;
    for (size_t i = 0; i < r->run->count; i++) {
        const place entry = entry_of(&r->at, wanted->at[i]);
        if (names_find(saved, wanted->at[i]) == saved->count)
            return report(&entry, TN_ERROR_ARGUMENT, "not in the file");
    }
    for (size_t i = 0; i < saved->count; i++) {
        const place entry = entry_of(&r->at, saved->at[i]);
        if (!is_reserved_key(saved->at[i]) && names_find(wanted, saved->at[i]) == wanted->count)
            return report(&entry, TN_ERROR_ARGUMENT, "in the file, but not among the names");
    }
    return TN_OK;
}

static tn_status match_type(const place *at, tn_tensor *own, tn_tensor *saved) {
    const tn_dtype dtype = tn_dtype_of(own);
    char own_text[TN_SHAPE_TEXT_BYTES], saved_text[TN_SHAPE_TEXT_BYTES];
    tn_shape_format(tn_shape_of(own), own_text, sizeof own_text);
    tn_shape_format(tn_shape_of(saved), saved_text, sizeof saved_text);
    if (dtype != tn_dtype_of(saved) || !tn_shape_equal(tn_shape_of(own), tn_shape_of(saved)))
        return report(at, dtype == tn_dtype_of(saved) ? TN_ERROR_SHAPE : TN_ERROR_DTYPE,
                      "it is %s %s, and in the file %s %s", tn_dtype_name(dtype), own_text,
                      tn_dtype_name(tn_dtype_of(saved)), saved_text);
    if (code_dtype(dtype) == dtype) return TN_OK;
    float min, max, saved_min, saved_max;
    tn_quantized_range(own, &min, &max);
    tn_quantized_range(saved, &saved_min, &saved_max);
    if (min == saved_min && max == saved_max) return TN_OK;
    return report(at, TN_ERROR_DTYPE, "its range is [%.9g, %.9g], and in the file [%.9g, %.9g]",
                  min, max, saved_min, saved_max);
}

static tn_status check_sum(const place *at, const json_t *manifest, tn_tensor *saved) {
    const json_t *expected = json_object_get(json_object_get(manifest, "crc32"), at->entry);
    const int64_t sum = checksum_of(at, saved);
    if (sum < 0) return tn_error_code();
    if (json_is_integer(expected) && json_integer_value(expected) == sum) return TN_OK;
    return report(at, TN_ERROR_FORMAT, "damaged: its CRC-32 is not the one that was saved");
}

/* The step follows the caller's tensors, then come the streams, then the optimizers. */
static size_t first_state_index(const tn_checkpoint *run) {
    return run->count + 1 + (run->rng_count > 0);
}

static tn_status read_entry(restoring *r, size_t index) {
    const place at = entry_of(&r->at, r->entries.names.at[index]);
    const size_t found = names_find(&r->bundle->names, at.entry);
    if (found == r->bundle->names.count) {
        const bool was_saved = json_object_get(json_object_get(r->manifest, "crc32"), at.entry);
        return was_saved ? report(&at, TN_ERROR_FORMAT, "damaged: it was saved, and is gone")
                         : report(&at, TN_ERROR_ARGUMENT, "not in the file");
    }
    tn_tensor *saved = r->bundle->format->get(&at, r->bundle, found);
    if (!saved) return tn_error_code();
    /* An optimizer checks its own state, whose shapes depend on the saved settings. */
    if (index < first_state_index(r->run) && match_type(&at, r->entries.tensors[index], saved))
        return tn_error_code();
    r->entries.tensors[index] = saved;
    return r->manifest ? check_sum(&at, r->manifest, saved) : TN_OK;
}

typedef tn_status state_fn(tn_optimizer *optimizer, tn_tensor *const *state, size_t count);

static tn_status for_each_state(const restoring *r, state_fn *function) {
    tn_tensor *const *state = r->entries.tensors + first_state_index(r->run);
    for (size_t i = 0; i < r->run->optimizer_count; i++) {
        const size_t count = tn_optimizer_state_count(r->run->optimizers[i]);
        if (function(r->run->optimizers[i], state, count)) return report_pending(&r->at);
        state += count;
    }
    return TN_OK;
}

static tn_status read_and_check(restoring *r) {
    if (read_manifest(r) || match_names(r) || match_optimizers(r)) return tn_error_code();
    for (size_t i = 0; i < (r->manifest ? r->entries.names.count : r->run->count); i++)
        if (read_entry(r, i)) return tn_error_code();
    if (for_each_state(r, tn_optimizer_check_state)) return tn_error_code();
    for (size_t i = 0; i < r->run->count; i++) {
        const place entry = entry_of(&r->at, r->run->names[i]);
        if (!tn_mutable_data(r->run->tensors[i])) return report_pending(&entry);
    }
    return TN_OK;
}

/* None of this allocates, or can fail. */
static void overwrite(const restoring *r) {
    tn_checkpoint *run = r->run;
    tn_tensor *const *saved = r->entries.tensors;
    for (size_t i = 0; i < run->count; i++) tn_assign(run->tensors[i], saved[i]);
    run->step = 0;
    if (r->manifest) tn_read(saved[run->count], &run->step, sizeof run->step);
    if (run->rng_count) tn_read(saved[run->count + 1], run->rngs, run->rng_count * sizeof(tn_rng));
    for_each_state(r, tn_optimizer_restore);
}

tn_status tn_checkpoint_restore(const char *path, tn_checkpoint *checkpoint) {
    restoring r = {.at = {"checkpoint_restore", path, NULL}, .run = checkpoint};
    const tn_scope scope = tn_scope_begin();
    if (!scope) return report_pending(&r.at);
    if (!list_entries(&r.at, checkpoint, &r.entries)) r.bundle = open_bundle(&r.at);
    const tn_status status = r.bundle ? read_and_check(&r) : tn_error_code();
    if (r.bundle && !status) overwrite(&r);
    json_decref(r.manifest);
    tn_bundle_free(r.bundle);
    free_entries(&r.entries);
    tn_scope_end(scope);
    return status;
}
