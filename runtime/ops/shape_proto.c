/* TensorShapeProto in protobuf's wire format. A message is a run of fields, each a varint tag
 * (number << 3 | wire type) and a payload. A varint holds 7 bits a byte, lowest first, with the top
 * bit set on all bytes but the last. */
#include <inttypes.h>
#include <string.h>

#include "runtime/base/dims.h"
#include "runtime/base/error.h"
#include "runtime/ops/shape.h"

enum { VARINT, FIXED_64, DELIMITED, GROUP_START, GROUP_END, FIXED_32, WIRE_TYPE_MASK = 7 };

enum {
    TAG_DIM = 2 << 3 | DELIMITED,
    TAG_UNKNOWN_RANK = 3 << 3 | VARINT,
    TAG_DIM_SIZE = 1 << 3 | VARINT /* inside a dimension */
};

enum { MAX_GROUP_DEPTH = 100 };

static const char from_proto[] = "shape_from_proto";

/* The bytes [at, end) of the input. Offsets count from its start, for messages. */
typedef struct {
    const uint8_t *input;
    size_t at, end;
} reader;

typedef struct {
    uint64_t tag;
    uint64_t value; /* of a varint field */
    reader payload; /* of a fixed or delimited one */
} field;

/* Like the functions that read, returns false once the error is set. */
static bool refuse(size_t offset, const char *reason) {
    fail(from_proto, TN_ERROR_FORMAT, "at byte %zu: %s", offset, reason);
    return false;
}

static bool read_varint(reader *in, uint64_t *value) {
    size_t start = in->at;
    *value = 0;
    for (int shift = 0; in->at < in->end; shift += 7) {
        uint8_t byte = in->input[in->at++];
        if (shift == 63 && byte > 1) return refuse(start, "a varint is longer than 64 bits");
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) return true;
    }
    return refuse(start, "a varint is truncated");
}

static bool read_payload(reader *in, uint64_t length, reader *payload) {
    if (length > in->end - in->at) return refuse(in->at, "a field is truncated");
    *payload = (reader){in->input, in->at, in->at + length};
    in->at = payload->end;
    return true;
}

/* Reads one field, inside `depth` open groups. A group is skipped whole. */
static bool read_field(reader *in, int depth, field *out);

static bool skip_group(reader *in, int depth, uint64_t start_tag) {
    if (depth > MAX_GROUP_DEPTH) return refuse(in->at, "groups nest more than 100 deep");
    while (in->at < in->end) {
        size_t start = in->at;
        field inner;
        if (!read_field(in, depth, &inner)) return false;
        if ((inner.tag & WIRE_TYPE_MASK) == GROUP_END)
            return inner.tag >> 3 == start_tag >> 3 || refuse(start, "the wrong group ends");
    }
    return refuse(in->at, "a group is truncated");
}

static bool read_field(reader *in, int depth, field *out) {
    size_t start = in->at;
    *out = (field){0};
    if (!read_varint(in, &out->tag)) return false;
    if (out->tag >> 3 == 0 || out->tag > UINT32_MAX)
        return refuse(start, "a field number is outside [1, 2^29)");
    switch (out->tag & WIRE_TYPE_MASK) {
    case VARINT: return read_varint(in, &out->value);
    case FIXED_64: return read_payload(in, 8, &out->payload);
    case FIXED_32: return read_payload(in, 4, &out->payload);
    case DELIMITED:
        return read_varint(in, &out->value) && read_payload(in, out->value, &out->payload);
    case GROUP_START: return skip_group(in, depth + 1, out->tag);
    case GROUP_END: return depth > 0 || refuse(start, "a group ends that never began");
    default: return refuse(start, "a wire type is above 5");
    }
}

/* An absent size is 0, and of several the last counts. */
static bool read_dim(reader in, int64_t *size) {
    *size = 0;
    while (in.at < in.end) {
        field next;
        if (!read_field(&in, 0, &next)) return false;
        if (next.tag == TAG_DIM_SIZE) *size = (int64_t)next.value;
    }
    return true;
}

tn_status tn_shape_from_proto(const void *bytes, size_t size, tn_shape *shape) {
    tn_status status = check_shape_output(from_proto, shape);
    if (status != TN_OK) return status;
    if (!bytes && size > 0)
        return fail(from_proto, TN_ERROR_ARGUMENT, "bytes is NULL for a size of %zu", size);

    tn_shape result = TN_SCALAR;
    bool rank_is_unknown = false;
    for (reader in = {bytes, 0, size}; in.at < in.end;) {
        field next;
        if (!read_field(&in, 0, &next)) return TN_ERROR_FORMAT;
        if (next.tag == TAG_UNKNOWN_RANK) rank_is_unknown = next.value != 0;
        if (next.tag != TAG_DIM) continue;
        int64_t dim;
        if (!read_dim(next.payload, &dim)) return TN_ERROR_FORMAT;
        if (result.rank == TN_MAX_RANK)
            return fail(from_proto, TN_ERROR_FORMAT, "the rank is above the limit of %d",
                        TN_MAX_RANK);
        if (dim < TN_UNKNOWN)
            return fail(from_proto, TN_ERROR_FORMAT, "dimension %d is %" PRId64 ", below -1",
                        (int)result.rank, dim);
        result.dims[result.rank++] = dim;
    }
    if (rank_is_unknown && result.rank > 0)
        return fail(from_proto, TN_ERROR_FORMAT, "an unknown rank comes with dimensions %s",
                    SHAPE_TEXT(result));
    if (rank_is_unknown) result.rank = TN_UNKNOWN;
    *shape = result;
    return TN_OK;
}

/* Returns the end of what it wrote. A zero is left out, as it is the default. */
static uint8_t *write_varint_field(uint8_t *out, uint8_t tag, uint64_t value) {
    if (value == 0) return out;
    *out++ = tag;
    for (; value >= 0x80; value >>= 7) *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    return out;
}

static size_t encode(const tn_shape *shape, uint8_t bytes[TN_SHAPE_PROTO_BYTES]) {
    uint8_t *end = write_varint_field(bytes, TAG_UNKNOWN_RANK, shape->rank == TN_UNKNOWN);
    for (int axis = 0; axis < shape->rank; axis++) {
        /* The payload has at most 11 bytes, so its length takes one. */
        uint8_t *header = end, *payload = header + 2;
        end = write_varint_field(payload, TAG_DIM_SIZE, (uint64_t)shape->dims[axis]);
        header[0] = TAG_DIM;
        header[1] = (uint8_t)(end - payload);
    }
    return (size_t)(end - bytes);
}

tn_status tn_shape_to_proto(tn_shape shape, void *buffer, size_t capacity, size_t *size) {
    const char *function = "shape_to_proto";
    tn_status status = check_partial_shape(function, &shape);
    if (status == TN_OK) status = check_shape_output(function, size);
    if (status != TN_OK) return status;
    if (!buffer && capacity > 0)
        return fail(function, TN_ERROR_ARGUMENT, "buffer is NULL for a capacity of %zu", capacity);

    uint8_t bytes[TN_SHAPE_PROTO_BYTES];
    *size = encode(&shape, bytes);
    if (!buffer) return TN_OK;
    if (*size > capacity)
        return fail(function, TN_ERROR_ARGUMENT, "%s takes %zu bytes, but the buffer holds %zu",
                    SHAPE_TEXT(shape), *size, capacity);
    memcpy(buffer, bytes, *size);
    return TN_OK;
}
