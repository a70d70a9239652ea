/* The epilogue of a matrix product sees each element of the result once, when it is finished. */
#include "kernels/tuning.h"
#include "runtime/ops/matmul.h"
#include "test/harness/suite.h"

static void add_one(void *context, const result_block *block, int worker) {
    const tn_tensor *result = context;
    float *rows = result->data;
    const int64_t width = result->shape.dims[2];
    for (int64_t i = block->first_row; i < block->first_row + block->rows; i++)
        for (int64_t j = block->first_column; j < block->first_column + block->columns; j++)
            rows[i * width + j] += worker < 3 ? 1 : 0;
}

/* The batch, M, K and N: unplanned, tiled, sliced, batched, cut by shape, and without terms. */
static const int64_t sizes[][4] = {{1, 3, 4, 5},      {1, 301, 70, 530}, {1, 3, 2100, 2100},
                                   {1, 40, 5000, 70}, {70, 9, 33, 17},   {2, 90, 100, 110},
                                   {1, 5000, 8, 24},  {2, 3, 0, 4}};

LOOP_TEST(blocks_cover_the_result_once, 2 * COUNT_OF(sizes)) {
    const int64_t *size = sizes[_i / 2];
    tn_set_threads(_i % 2 ? 3 : 1);
    tuned_epilogue_most_elements = 5000;
    tn_tensor *inputs[] = {tn_ones(TN_F32, TN_SHAPE(size[0], size[1], size[2])),
                           tn_ones(TN_F32, TN_SHAPE(size[0], size[2], size[3]))};
    tn_tensor *result = tn_zeros(TN_F32, TN_SHAPE(size[0], size[1], size[3]));
    const op_call call = {.thread = current_thread(),
                          .name = "matmul",
                          .inputs = inputs,
                          .count = 2,
                          .dtype = TN_F32};
    ck_assert_int_eq(run_matmul_then(&call, result, add_one, result), TN_OK);
    tuning_reset();
    ck_assert_double_eq(tn_item(tn_min(result, TN_ALL_AXES, 0)), (double)size[2] + 1);
    ck_assert_double_eq(tn_item(tn_max(result, TN_ALL_AXES, 0)), (double)size[2] + 1);
}
