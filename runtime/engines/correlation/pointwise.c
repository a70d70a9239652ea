/* With windows of one pixel at stride 1, the images are a matrix with a row for each pixel. */
#include "runtime/engines/correlation/blocks.h"
#include "runtime/engines/correlation/methods.h"

static bool takes_each_pixel(const window_axis *axis) {
    return axis->taps == 1 && axis->stride == 1 && axis->padding == 0 && axis->count == axis->size;
}

bool suits_product(const correlation *c) {
    const int64_t row = c->across.count * c->outputs;
    return c->groups == 1 && !c->is_packed && takes_each_pixel(&c->down) &&
           takes_each_pixel(&c->across) && c->y_strides[2] == c->outputs &&
           c->y_strides[1] == row && c->y_strides[0] == c->down.count * row;
}

static void finish_block(void *context, const result_block *block, int worker) {
    finish_pixels(context, (interval){block->first_row, block->first_row + block->rows},
                  (interval){block->first_column, block->first_column + block->columns}, worker);
}

tn_status correlate_as_product(thread_state *thread, const correlation *c, bool for_weights,
                               const char *function) {
    const matrix x = {(void *)c->x, c->inputs, 1}, y = {c->y, c->outputs, 1};
    const matrix weights = {c->weights, c->outputs, 1};
    const size_t m = (size_t)(for_weights ? c->inputs : window_count(c));
    const product_batch job = {.dtype = c->dtype,
                               .first = {.m = m,
                                         .n = (size_t)c->outputs,
                                         .k = (size_t)(for_weights ? window_count(c) : c->inputs),
                                         .a = for_weights ? transposed(x) : x,
                                         .b = for_weights ? y : weights,
                                         .c = for_weights ? weights : y,
                                         .bias = c->bias,
                                         .whole_m = m,
                                         .whole_n = (size_t)c->outputs},
                               .epilogue = c->epilogue ? finish_block : NULL,
                               .epilogue_context = (void *)c};
    return run_products(thread, &job, function);
}
