/* Any bytes, as a TensorShapeProto. A shape that is read must survive being written and reread. */
#include "test/fuzz/fuzz.h"

void try_input(const uint8_t *data, size_t size) {
    const tn_shape before = TN_SHAPE(7, 5);
    tn_shape shape = before, again;
    const tn_status status = tn_shape_from_proto(data, size, &shape);
    REQUIRE(status == tn_error_code());
    check_outcome("shape_from_proto", status != TN_OK);
    if (status) {
        REQUIRE(status == TN_ERROR_FORMAT && tn_shape_equal(shape, before));
        return;
    }

    uint8_t written[TN_SHAPE_PROTO_BYTES];
    size_t bytes = 0;
    REQUIRE(tn_shape_to_proto(shape, written, sizeof written, &bytes) == TN_OK);
    REQUIRE(bytes <= size);
    REQUIRE(tn_shape_from_proto(written, bytes, &again) == TN_OK && tn_shape_equal(shape, again));
    char text[TN_SHAPE_TEXT_BYTES];
    REQUIRE(tn_shape_format(shape, text, sizeof text) < sizeof text);
}
