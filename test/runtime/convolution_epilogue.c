/* An epilogue that doubles its block shows any result that it meets early, twice or never. */
#include "runtime/ops/convolution.h"
#include "test/harness/suite.h"

static void double_block(void *context, const result_block *block, int worker) {
    (void)worker;
    const tn_tensor *y = context;
    for (int64_t row = block->first_row; row < block->first_row + block->rows; row++)
        for (int64_t i = 0; i < block->columns; i++)
            ((float *)y->data)[row * y->shape.dims[3] + block->first_column + i] *= 2;
}

/* For each method, rows that are short and long; and a batch that is copied a few images at a time.
 */
static const struct {
    int64_t images, height, width, inputs, outputs;
    int32_t groups;
} layers[] = {{3, 9, 7, 17, 150, 1}, {1, 5, 231, 16, 16, 1},   {2, 9, 8, 5, 150, 1},
              {1, 2, 2500, 5, 7, 1}, {2, 9, 8, 140, 140, 140}, {1, 3, 999, 40, 40, 40},
              {2, 30, 20, 3, 2, 1},  {1, 40, 700, 1, 1, 1},    {5, 200, 200, 1, 6, 1}};

LOOP_TEST(an_epilogue_meets_each_result_once, (int)(sizeof layers / sizeof *layers)) {
    const int64_t inputs = layers[_i].inputs, outputs = layers[_i].outputs;
    const convolution_attributes attributes = {
        .geometry = {{1, 1}, {1, 1}, {1, 1}, layers[_i].groups, {0}}};
    const tn_shape images =
        TN_SHAPE(layers[_i].images, layers[_i].height, layers[_i].width, inputs);
    tn_rng rng = tn_rng_from_seed(1);
    tn_tensor *in[] = {
        tn_flip(tn_random_normal(&rng, TN_F32, images, 0, 1), TN_AXES(1)),
        tn_random_normal(&rng, TN_F32, TN_SHAPE(3, 3, inputs / layers[_i].groups, outputs), 0, 1),
        tn_ones(TN_F32, TN_SHAPE(outputs))};
    tn_tensor *plain = tn_conv2d(in[0], in[1], in[2], attributes.geometry),
              *y = tn_zeros_like(plain);
    const op_call call = {.thread = current_thread(),
                          .op = &op_table[OP_conv2d],
                          .name = "conv2d",
                          .inputs = in,
                          .count = 3,
                          .attributes = &attributes,
                          .dtype = TN_F32};
    ck_assert_int_eq(tn_set_threads(3), TN_OK);
    ck_assert_ptr_nonnull(tn_mutable_data(y));
    ck_assert_int_eq(run_convolution_then(&call, y, double_block, y), TN_OK);
    ck_assert(tn_item(tn_all(tn_equal(y, tn_add(plain, plain)), TN_ALL_AXES, 0)) == 1);
}
