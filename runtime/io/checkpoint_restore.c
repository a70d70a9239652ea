/* A restore reads and checks everything first, and only then writes. */
#include <string.h>

#include "runtime/io/manifest.h"
#include "runtime/io/quantized.h"
#include "runtime/io/safetensors.h"
#include "runtime/io/tied.h"

typedef struct {
    place at;
    tn_checkpoint *run;
    tn_restore_options options;
    tn_bundle *bundle;
    manifest manifest;  /* without text for a file that is no checkpoint */
    entry_list entries; /* the run's, which the file's tensors replace one by one */
} restoring;

static tn_status find_manifest(restoring *r) {
    const char *text = dictionary_find(&r->bundle->own_metadata, CHECKPOINT_KEY);
    if (text) return read_manifest(&r->at, text, &r->manifest);
    if (!r->run->optimizer_count && !r->run->rng_count) return TN_OK;
    return report(&r->at, TN_ERROR_FORMAT,
                  "no checkpoint: without the metadata '" CHECKPOINT_KEY
                  "', it can restore tensors, but no optimizer or stream");
}

static tn_status match_names(const restoring *r) {
    const name_list *saved = &r->bundle->names;
    const name_list *wanted = &r->entries.names;
    for (size_t i = 0; i < r->run->count; i++) {
        const place entry = entry_of(&r->at, wanted->at[i]);
        if (names_find(saved, wanted->at[i]) == saved->count)
            return report(&entry, TN_ERROR_ARGUMENT, "not in the file");
    }
    for (size_t i = 0; !r->options.skip_extra && i < saved->count; i++) {
        const place entry = entry_of(&r->at, saved->at[i]);
        if (!is_reserved_key(saved->at[i]) && names_find(wanted, saved->at[i]) == wanted->count)
            return report(&entry, TN_ERROR_ARGUMENT,
                          "in the file, but not among the names; skip_extra would pass over it");
    }
    return TN_OK;
}

static bool is_float(tn_tensor *x) { return tn_dtype_of(x) >= TN_F16 && tn_dtype_of(x) <= TN_F64; }

static tn_status match_type(const place *at, tn_tensor *own, tn_tensor *saved) {
    const tn_dtype dtype = tn_dtype_of(own);
    char own_text[TN_SHAPE_TEXT_BYTES], saved_text[TN_SHAPE_TEXT_BYTES];
    tn_shape_format(tn_shape_of(own), own_text, sizeof own_text);
    tn_shape_format(tn_shape_of(saved), saved_text, sizeof saved_text);
    if (dtype != tn_dtype_of(saved) || !tn_shape_equal(tn_shape_of(own), tn_shape_of(saved)))
        return report(at, dtype == tn_dtype_of(saved) ? TN_ERROR_SHAPE : TN_ERROR_DTYPE,
                      "it is %s %s, and in the file %s %s%s", tn_dtype_name(dtype), own_text,
                      tn_dtype_name(tn_dtype_of(saved)), saved_text,
                      dtype != tn_dtype_of(saved) && is_float(own) && is_float(saved)
                          ? "; convert_floats would cast it"
                          : "");
    if (code_dtype(dtype) == dtype) return TN_OK;
    float min, max, saved_min, saved_max;
    tn_quantized_range(own, &min, &max);
    tn_quantized_range(saved, &saved_min, &saved_max);
    if (min == saved_min && max == saved_max) return TN_OK;
    return report(at, TN_ERROR_DTYPE, "its range is [%.9g, %.9g], and in the file [%.9g, %.9g]",
                  min, max, saved_min, saved_max);
}

static tn_status check_sum(const place *at, const manifest *recorded, tn_tensor *saved) {
    const int64_t sum = checksum_of(at, saved);
    if (sum < 0) return tn_error_code();
    if (sum == saved_checksum(recorded, at->entry)) return TN_OK;
    return report(at, TN_ERROR_FORMAT, "damaged: its CRC-32 is not the one that was saved");
}

/* Takes over `saved`, and gives it in `dtype`, or NULL after an error. */
static tn_tensor *converted(const place *at, tn_tensor *saved, tn_dtype dtype) {
    const tn_scope scope = tn_scope_begin();
    tn_tensor *cast = scope ? tn_keep(tn_cast(saved, dtype)) : NULL;
    tn_tensor *same = cast ? tn_equal(tn_is_finite(cast), tn_is_finite(saved)) : NULL;
    const bool *fits = tn_data(tn_all(same, TN_ALL_AXES, 0));
    const tn_status status =
        !fits ? report_pending(at)
        : !*fits
            ? report(at, TN_ERROR_RANGE, "a value in the file overflows %s", tn_dtype_name(dtype))
            : TN_OK;
    if (scope) tn_scope_end(scope);
    tn_release(saved);
    return status ? NULL : cast;
}

/* The step follows the caller's tensors, then come the streams, then the optimizers. */
static size_t first_state_index(const tn_checkpoint *run) {
    return run->count + 1 + (run->rng_count > 0);
}

/* Version 1 had no masters, nor has a run that was saved in a wider dtype. An empty vector tells
 * the optimizer to start from the parameter. */
static tn_status stand_in_for_entry(const place *at, restoring *r, size_t index) {
    if (saved_checksum(&r->manifest, at->entry) >= 0)
        return report(at, TN_ERROR_FORMAT, "damaged: it was saved, and is gone");
    if (strcmp(strrchr(at->entry, '.'), ".master") != 0)
        return report(at, TN_ERROR_ARGUMENT, "not in the file");
    r->entries.tensors[index] = tn_zeros(TN_F32, TN_SHAPE(0));
    return r->entries.tensors[index] ? TN_OK : report_pending(at);
}

static tn_status read_entry(restoring *r, size_t index) {
    const place at = entry_of(&r->at, r->entries.names.at[index]);
    const size_t found = names_find(&r->bundle->names, at.entry);
    if (found == r->bundle->names.count) return stand_in_for_entry(&at, r, index);
    tn_tensor *own = r->entries.tensors[index];
    tn_tensor *saved = load_tensor(at.function, r->bundle, found, BY_COPY);
    if (saved && tn_layout_of(saved) == TN_PACKED)
        return report(&at, TN_ERROR_DTYPE, "it is packed in the file; tn_bundle_get reads it");
    if (!saved || (r->manifest.text && check_sum(&at, &r->manifest, saved))) return tn_error_code();
    if (r->options.convert_floats && is_float(own) && is_float(saved) &&
        tn_dtype_of(own) != tn_dtype_of(saved))
        saved = converted(&at, saved, tn_dtype_of(own));
    if (!saved) return tn_error_code();
    r->entries.tensors[index] = saved;
    /* An optimizer checks its own state, whose shapes depend on the saved settings. */
    return index < first_state_index(r->run) ? match_type(&at, own, saved) : TN_OK;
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
    const tn_checkpoint *run = r->run;
    if (find_manifest(r) || match_names(r) ||
        match_optimizers(&r->at, &r->manifest, run, &r->entries))
        return tn_error_code();
    for (size_t i = 0; i < run->count; i++) {
        const place entry = entry_of(&r->at, run->names[i]);
        if (tn_check_writable(run->tensors[i])) return report_pending(&entry);
    }
    for (size_t i = 0; i < (r->manifest.text ? r->entries.names.count : run->count); i++)
        if (read_entry(r, i)) return tn_error_code();
    /* In a fused scope, a conversion would otherwise run, and might fail, among the writes. */
    for (size_t i = 0; i < run->count; i++)
        if (!tn_data(r->entries.tensors[i])) return report_pending(&r->at);
    if (check_ties(&r->at, &r->entries.memory, run->names, r->entries.tensors))
        return tn_error_code();
    return for_each_state(r, tn_optimizer_check_state);
}

/* None of this allocates, or can fail. */
static void overwrite(const restoring *r) {
    tn_checkpoint *run = r->run;
    tn_tensor *const *saved = r->entries.tensors;
    for (size_t i = 0; i < run->count; i++) tn_assign(run->tensors[i], saved[i]);
    run->step = 0;
    if (r->manifest.text) tn_read(saved[run->count], &run->step, sizeof run->step);
    if (run->rng_count) tn_read(saved[run->count + 1], run->rngs, run->rng_count * sizeof(tn_rng));
    for_each_state(r, tn_optimizer_restore);
}

static tn_status restore(restoring r) {
    const tn_scope scope = tn_scope_begin();
    if (!scope) return report_pending(&r.at);
    if (!list_entries(&r.at, r.run, &r.entries)) r.bundle = open_bundle(&r.at);
    const tn_status status = r.bundle ? read_and_check(&r) : tn_error_code();
    if (r.bundle && !status) overwrite(&r);
    manifest_free(&r.manifest);
    tn_bundle_free(r.bundle);
    free_entries(&r.entries);
    tn_scope_end(scope);
    return status;
}

tn_status tn_checkpoint_restore(const char *path, tn_checkpoint *checkpoint) {
    return restore((restoring){.at = {"checkpoint_restore", path, NULL}, .run = checkpoint});
}

tn_status tn_checkpoint_restore_with(const char *path, tn_checkpoint *checkpoint,
                                     tn_restore_options options) {
    const place at = {"checkpoint_restore_with", path, NULL};
    if (check_unused_room(&at, options.reserved)) return TN_ERROR_ARGUMENT;
    return restore((restoring){.at = at, .run = checkpoint, .options = options});
}
