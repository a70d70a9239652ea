#include "runtime/io/manifest.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/io/json_writer.h"
#include "runtime/io/safetensors.h"

/* Version 2 added the placements, and the masters among the entries. */
enum { FIRST_VERSION = 1, VERSION = 2 };

/* A parameter, by the name of a tensor that holds it. An empty one needs none. */
typedef struct {
    const char *name;
    placement where;
} located;

/* Tries the tensor called `likely` first, unless that is NULL. */
static tn_status locate(const place *at, const tn_checkpoint *run, const entry_list *list,
                        size_t optimizer, size_t parameter, const char *likely, located *found) {
    tn_tensor *view = tn_optimizer_parameter(run->optimizers[optimizer], parameter);
    *found = (located){.name = likely ? likely : ""};
    if (!tn_data(view)) return report_pending(at);
    const size_t guess = likely ? names_find(&list->names, likely) : SIZE_MAX;
    if (tn_elements_of(view) &&
        (guess >= run->count || !holds(run->tensors[guess], view, &found->where))) {
        const size_t holder = find_holder(&list->memory, view, &found->where);
        found->name = holder < run->count ? run->names[holder] : NULL;
    }
    tn_release(view);
    if (found->name) return TN_OK;
    report(at, TN_ERROR_ARGUMENT,
           "parameter %zu of optimizer %zu is not among the tensors: none holds all its elements",
           parameter, optimizer);
    return TN_ERROR_ARGUMENT;
}

/* Writing. */

static tn_status put_optimizer(const place *at, const tn_checkpoint *run, const entry_list *list,
                               size_t number, json_writer *out) {
    const size_t count = tn_optimizer_parameter_count(run->optimizers[number]);
    located *all = calloc(count + 1, sizeof *all);
    if (!all) return report_no_memory(at);
    tn_status status = TN_OK;
    json_open_object(out, NULL);
    json_put_string(out, "kind", tn_optimizer_kind(run->optimizers[number]));
    json_open_array(out, "parameters");
    for (size_t i = 0; !status && i < count; i++) {
        status = locate(at, run, list, number, i, NULL, &all[i]);
        if (!status) json_put_string(out, NULL, all[i].name);
    }
    json_close_array(out);
    json_open_array(out, "placements");
    for (size_t i = 0; i < count; i++)
        json_put_integers(out, NULL, all[i].where.at, all[i].where.count);
    json_close_array(out);
    json_close_object(out);
    free(all);
    return status;
}

static tn_status put_fields(const place *at, const tn_checkpoint *run, const entry_list *list,
                            json_writer *out) {
    json_put_integer(out, "version", VERSION);
    json_open_array(out, "optimizers");
    for (size_t i = 0; i < run->optimizer_count; i++)
        if (put_optimizer(at, run, list, i, out)) return tn_error_code();
    json_close_array(out);
    json_open_object(out, "crc32");
    for (size_t i = 0; i < list->names.count; i++) {
        const int64_t sum = checksum_of(at, list->tensors[i]);
        if (sum < 0) return tn_error_code();
        json_put_integer(out, list->names.at[i], sum);
    }
    json_close_object(out);
    return TN_OK;
}

char *manifest_text(const place *at, const tn_checkpoint *run, const entry_list *list) {
    json_writer out;
    json_begin(&out);
    if (!put_fields(at, run, list, &out)) return json_end(at, &out);
    json_abandon(&out);
    return NULL;
}

/* Reading. */

static tn_status report_damage(const place *at, const manifest *saved) {
    return report(at, TN_ERROR_FORMAT, "damaged: the metadata '" CHECKPOINT_KEY "' is %.160s",
                  saved->text);
}

tn_status read_manifest(const place *at, const char *text, manifest *saved) {
    saved->text = text;
    if (parse_json(at, text, &saved->document)) return TN_ERROR_MEMORY;
    saved->version = json_size(json_field(saved->document.root, "version"));
    saved->optimizers = json_field(saved->document.root, "optimizers");
    saved->sums = json_field(saved->document.root, "crc32");
    if (saved->version > VERSION)
        return report(at, TN_ERROR_FORMAT,
                      "the checkpoint has version %" PRId64 ", and this release reads up to %d",
                      saved->version, VERSION);
    if (saved->version < FIRST_VERSION || !json_is(saved->optimizers, JSON_ARRAY) ||
        !json_is(saved->sums, JSON_OBJECT))
        return report_damage(at, saved);
    FOR_EACH_JSON(sum, saved->sums) {
        if (json_size(sum) < 0) return report_damage(at, saved);
        if (names_add(at, &saved->summed, sum->key)) return TN_ERROR_MEMORY;
    }
    return names_sort(at, &saved->summed, TN_ERROR_FORMAT);
}

void manifest_free(manifest *saved) {
    json_free(&saved->document);
    names_free(&saved->summed);
}

int64_t saved_checksum(const manifest *saved, const char *name) {
    const size_t index = names_find(&saved->summed, name);
    return index < saved->summed.count ? json_size(saved->sums + 1 + index) : -1;
}

static bool is_placed_as(const placement *now, const json *then) {
    int64_t i = 0;
    if (!json_is(then, JSON_ARRAY) || then->count != now->count) return false;
    FOR_EACH_JSON(item, then) {
        int64_t value;
        if (!json_integer(item, &value) || value != now->at[i++]) return false;
    }
    return true;
}

/* `placements` is NULL in version 1. */
static tn_status match_parameters(const place *at, const tn_checkpoint *run, const entry_list *list,
                                  size_t number, const json *names, const json *placements) {
    const json *where = placements ? placements + 1 : NULL;
    size_t i = 0;
    FOR_EACH_JSON(name, names) {
        located now;
        if (!json_string(name))
            return report(at, TN_ERROR_FORMAT, "damaged: a parameter's name is no string");
        if (locate(at, run, list, number, i, name->text, &now)) return tn_error_code();
        if (strcmp(now.name, name->text) != 0)
            return report(at, TN_ERROR_ARGUMENT,
                          "parameter %zu of optimizer %zu is '%.160s', and in the file '%.160s'", i,
                          number, now.name, name->text);
        if (where && !is_placed_as(&now.where, where))
            return report(at, TN_ERROR_ARGUMENT,
                          "parameter %zu of optimizer %zu is another part or view of '%.160s' than "
                          "in the file; list the parameters as they were saved",
                          i, number, now.name);
        if (where) where += where->span;
        i++;
    }
    return TN_OK;
}

tn_status match_optimizers(const place *at, const manifest *saved, const tn_checkpoint *run,
                           const entry_list *list) {
    if (run->optimizer_count == 0) return TN_OK;
    if (run->optimizer_count != saved->optimizers->count)
        return report(at, TN_ERROR_ARGUMENT, "%zu optimizers, and the file has %" PRIu32,
                      run->optimizer_count, saved->optimizers->count);
    size_t number = 0;
    FOR_EACH_JSON(fields, saved->optimizers) {
        const tn_optimizer *optimizer = run->optimizers[number];
        const char *kind = json_string(json_field(fields, "kind"));
        const json *names = json_field(fields, "parameters");
        const bool is_placed = saved->version > FIRST_VERSION;
        const json *placements = is_placed ? json_field(fields, "placements") : NULL;
        if (!kind || !json_is(names, JSON_ARRAY) ||
            (is_placed && (!json_is(placements, JSON_ARRAY) || placements->count != names->count)))
            return report_damage(at, saved);
        if (strcmp(kind, tn_optimizer_kind(optimizer)) != 0)
            return report(at, TN_ERROR_ARGUMENT, "optimizer %zu is %s, and in the file %.160s",
                          number, tn_optimizer_kind(optimizer), kind);
        if (names->count != tn_optimizer_parameter_count(optimizer))
            return report(at, TN_ERROR_ARGUMENT,
                          "optimizer %zu has %zu parameters, and in the file %" PRIu32, number,
                          tn_optimizer_parameter_count(optimizer), names->count);
        if (match_parameters(at, run, list, number++, names, placements)) return tn_error_code();
    }
    return TN_OK;
}
