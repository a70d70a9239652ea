#include "runtime/io/quantized.h"

static const note_topic range_topic = {"quantized", "quantized range", 1};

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

tn_status record_range(const place *at, json_writer *metadata, tn_tensor *x) {
    if (code_dtype(tn_dtype_of(x)) == tn_dtype_of(x)) return TN_OK;
    float min, max;
    if (tn_quantized_range(x, &min, &max)) return report_pending(at);
    json_writer note;
    note_begin(&range_topic, &note);
    json_put_float(&note, "min", min);
    json_put_float(&note, "max", max);
    return note_end(at, &range_topic, &note, metadata);
}

static tn_tensor *quantized_copy(const place *at, tn_tensor *codes, const json *range) {
    const float min = json_float(json_field(range, "min"));
    const float max = json_float(json_field(range, "max"));
    const tn_dtype dtype = quantized_dtype(tn_dtype_of(codes));
    if (dtype == TN_NO_DTYPE)
        return REFUSE(at, TN_ERROR_FORMAT, "it has a quantized range, but %s is no type of codes",
                      tn_dtype_name(tn_dtype_of(codes)));
    tn_tensor *x = tn_from_quantized(dtype, tn_shape_of(codes), tn_data(codes), min, max);
    if (x) return x;
    if (tn_error_code() == TN_ERROR_MEMORY) return (void)report_pending(at), NULL;
    return REFUSE(at, TN_ERROR_FORMAT, "its quantized range is damaged: [%g, %g]", min, max);
}

tn_tensor *restore_range(const place *at, const tn_bundle *bundle, tn_tensor *x) {
    return apply_note(at, &range_topic, bundle, x, quantized_copy);
}
