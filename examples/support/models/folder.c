#include "folder.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NAME_BYTES = 192 };

static bool has_failed(void) { return tn_error_code() != TN_OK; }

bool check_folder(const char *path) {
    if (!folder_has(path, "."))
        return FAIL("%s: there is no such folder; `examples/download.sh NAME` fetches a model and "
                    "prints its folder",
                    path);
    return folder_has(path, "config.json") ||
           FAIL("%s: it has no config.json, so it is not a model's folder", path);
}

static bool is_listed(const char *word, const char *list) {
    char *padded_word = formatted(" %s,", word), *padded_list = formatted(" %s,", list);
    const bool found = strstr(padded_list, padded_word);
    free(padded_word);
    free(padded_list);
    return found;
}

static bool open_weights(model_folder *f) {
    const char *name = folder_has(f->path, "model.safetensors") ? "model.safetensors"
                                                                : "model.safetensors.index.json";
    if (!folder_has(f->path, name))
        return FAIL(
            "%s: it has neither model.safetensors nor model.safetensors.index.json%s", f->path,
            folder_has(f->path, "pytorch_model.bin")
                ? "; pytorch_model.bin is a pickle, which save_pretrained in transformers converts"
                : "");
    char *path = formatted("%s/%s", f->path, name);
    f->weights = tn_bundle_load(path);
    free(path);
    return f->weights;
}

bool folder_open(model_folder *f, const char *path, const char *types) {
    *f = (model_folder){.path = path};
    if (has_failed() || !check_folder(path) || !(f->config = read_json(path, "config.json")))
        return false;
    const char *type = text_member(f->config, "model_type", "");
    if (types && !is_listed(type, types))
        return FAIL("%s: its model_type is '%s', and this program runs %s", path, type, types);
    if (member(f->config, "quantization_config"))
        return FAIL("%s: its weights are already quantized; use the model that they were made from",
                    path);
    return open_weights(f);
}

bool folder_close(model_folder *f) {
    yajl_tree_free(f->config);
    tn_bundle_free(f->weights);
    tn_trim_cache(); /* of the buffers that the weights were read into */
    return !has_failed();
}

int64_t config_size(const model_folder *f, const char *key, int64_t otherwise) {
    yajl_val value = member(f->config, key);
    const int64_t size = value ? index_value(value) : otherwise;
    if (size < 1 && !has_failed())
        tn_set_error(TN_ERROR_FORMAT, "%s/config.json: %s must be a whole number from 1 to 2^30",
                     f->path, key);
    return size < 1 ? 1 : size;
}

void expect_config(const model_folder *f, const char *key, const char *supported) {
    const char *found = text_member(f->config, key, supported);
    if (strcmp(found, supported) != 0 && !has_failed())
        tn_set_error(TN_ERROR_FORMAT, "%s/config.json: %s is '%s', and only '%s' is supported",
                     f->path, key, found, supported);
}

void set_prefix(model_folder *f, const char *format, ...) {
    va_list facts;
    va_start(facts, format);
    vsnprintf(f->prefix, sizeof f->prefix, format, facts);
    va_end(facts);
}

static bool find_name(const model_folder *f, const char *module, const char *parameter,
                      char name[NAME_BYTES]) {
    snprintf(name, NAME_BYTES, "%s%s.%s", f->prefix, module, parameter);
    for (size_t i = 0; !has_failed() && i < tn_bundle_count(f->weights); i++)
        if (!strcmp(tn_bundle_name(f->weights, i), name)) return true;
    return false;
}

bool has_weights(const model_folder *f, const char *module, const char *parameter) {
    char name[NAME_BYTES];
    return find_name(f, module, parameter, name);
}

tn_tensor *load_weights(const model_folder *f, const char *module, const char *parameter,
                        tn_shape shape) {
    char name[NAME_BYTES], expected[128], found[128];
    if (!find_name(f, module, parameter, name)) {
        if (!has_failed()) tn_set_error(TN_ERROR_FORMAT, "%s: its weights lack %s", f->path, name);
        return NULL;
    }
    tn_tensor *x = tn_bundle_get(f->weights, name);
    const tn_dtype dtype = tn_dtype_of(x);
    tn_shape_format(shape, expected, sizeof expected);
    tn_shape_format(tn_shape_of(x), found, sizeof found);
    if (!x ||
        ((dtype == TN_F32 || dtype == TN_F16 || dtype == TN_BF16) && !strcmp(found, expected)))
        return x;
    tn_set_error(TN_ERROR_FORMAT,
                 "%s: %s is %s %s, but the configuration calls for %s in f32, f16 or bf16", f->path,
                 name, tn_dtype_name(dtype), found, expected);
    return NULL;
}

tn_tensor *load_f32(const model_folder *f, const char *module, const char *parameter,
                    tn_shape shape) {
    tn_tensor *stored = load_weights(f, module, parameter, shape);
    if (tn_dtype_of(stored) == TN_F32) return stored;
    tn_tensor *wide = tn_cast(stored, TN_F32);
    tn_release(stored);
    return wide;
}
