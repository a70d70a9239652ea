#include "runtime/io/quantized.h"

#include <float.h>
#include <math.h>

#include "runtime/io/safetensors.h"

enum { RANGE_VERSION = 1 };

tn_dtype code_dtype(tn_dtype dtype) {
    switch (dtype) {
    case TN_QI8: return TN_I8;
    case TN_QU8: return TN_U8;
    case TN_QI16: return TN_I16;
    case TN_QU16: return TN_U16;
    case TN_QI32: return TN_I32;
    default: return dtype;
    }
}

static tn_dtype quantized_dtype(tn_dtype codes) {
    for (tn_dtype dtype = TN_QI8; dtype <= TN_QI32; dtype++)
        if (code_dtype(dtype) == codes) return dtype;
    return TN_NO_DTYPE;
}

static char *range_key(const char *name) {
    char *key;
    return asprintf(&key, RESERVED_PREFIX "quantized.%s", name) < 0 ? NULL : key;
}

/* Jansson prints 17 digits in any locale, which give each bound back exactly. */
tn_status record_range(const place *at, json_t *metadata, tn_tensor *x) {
    if (code_dtype(tn_dtype_of(x)) == tn_dtype_of(x)) return TN_OK;
    float min, max;
    if (tn_quantized_range(x, &min, &max)) return report_pending(at);
    json_t *range = json_pack("{s:i, s:f, s:f}", "version", RANGE_VERSION, "min", (double)min,
                              "max", (double)max);
    char *key = range_key(at->entry), *text = json_text(range);
    const bool added = key && text && json_object_set_new(metadata, key, json_string(text)) == 0;
    free(text);
    free(key);
    json_decref(range);
    return added ? TN_OK : report_no_memory(at);
}

static bool is_range(double min, double max) {
    if (fabs(min) > FLT_MAX || fabs(max) > FLT_MAX) return false;
    const float width = (float)max - (float)min;
    return width > 0 && width <= FLT_MAX;
}

static tn_tensor *quantized_copy(const place *at, tn_tensor *codes, const char *text) {
    const source from = text_source(at, text);
    json_t *range;
    if (read_json(&from, &range, NULL)) return NULL;
    const json_t *stated = json_object_get(range, "version");
    const json_t *low = json_object_get(range, "min"), *high = json_object_get(range, "max");
    const bool complete = json_is_integer(stated) && json_is_number(low) && json_is_number(high);
    const json_int_t version = json_is_integer(stated) ? json_integer_value(stated) : RANGE_VERSION;
    const double min = json_number_value(low), max = json_number_value(high);
    json_decref(range);
    if (version != RANGE_VERSION)
        return REFUSE(at, TN_ERROR_FORMAT, "its quantized range has version %lld, not %d",
                      (long long)version, RANGE_VERSION);
    if (!complete || !is_range(min, max))
        return REFUSE(at, TN_ERROR_FORMAT, "its quantized range is damaged: %.160s", text);
    const tn_dtype dtype = quantized_dtype(tn_dtype_of(codes));
    if (dtype == TN_NO_DTYPE)
        return REFUSE(at, TN_ERROR_FORMAT, "it has a quantized range, but %s is no type of codes",
                      tn_dtype_name(tn_dtype_of(codes)));
    tn_tensor *x =
        tn_from_quantized(dtype, tn_shape_of(codes), tn_data(codes), (float)min, (float)max);
    if (!x) report_pending(at);
    return x;
}

tn_tensor *restore_range(const place *at, const json_t *metadata, tn_tensor *x) {
    char *key = range_key(at->entry);
    if (!key) {
        tn_release(x);
        return REFUSE(at, TN_ERROR_MEMORY, "out of memory");
    }
    const char *text = json_string_value(json_object_get(metadata, key));
    free(key);
    if (!text) return x;
    tn_tensor *quantized = quantized_copy(at, x, text);
    tn_release(x);
    return quantized;
}
