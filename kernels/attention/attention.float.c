/* Attention by blocks of queries, each against the keys that it can see. A block's weights have a
 * row for each key and a column for each query. So the softmax runs down the lanes, and only the
 * few queries are ever transposed. Going backward, the weights are computed again. */
#include "kernels/activation/slots.h"
#include "kernels/attention/slots.h"
#include "kernels/copy/slots.h"
#include "kernels/simd/vector.h"

typedef struct {
    size_t first, row; /* in the head, and in the run */
    size_t queries, keys;
    void *product_scratch;
    matrix weights, slopes; /* [keys, queries]; the second is the gradient of the first */
    lane *turned_rows;
} block;

INLINE matrix from_row(matrix m, size_t row) {
    m.data = (lane *)m.data + (ptrdiff_t)row * m.row_stride;
    return m;
}

INLINE matrix rows_of(void *data, size_t width) { return (matrix){data, (ptrdiff_t)width, 1}; }

/* Short causal sequences take small blocks, which waste less on the diagonal. */
INLINE size_t block_size(const attention_head *head) {
    return head->causal && head->query_count <= 2 * QUERY_BLOCK ? QUERY_BLOCK / 4 : QUERY_BLOCK;
}

static block block_at(const attention_head *head, size_t first, void *scratch) {
    const size_t queries = smaller(block_size(head), head->end - first);
    const size_t keys = head->causal ? smaller(head->key_count, first + queries) : head->key_count;
    lane *room = (lane *)((char *)scratch + PRODUCT_SCRATCH_BYTES);
    return (block){first,
                   first - head->first,
                   queries,
                   keys,
                   scratch,
                   rows_of(room, queries),
                   rows_of(room + keys * queries, queries),
                   room + 2 * keys * queries};
}

static void multiply(const block *b, matrix_product p) {
    p.whole_m = p.m;
    p.whole_n = p.n;
    matmul_slots[LANE_DTYPE].multiply(&p, b->product_scratch);
}

/* out[key, query] = <of_keys[key], of_queries[query]> */
static void compare(const block *b, matrix out, matrix of_keys, matrix of_queries, size_t depth) {
    const matrix source = turned(from_row(of_queries, b->row));
    const matrix columns = {b->turned_rows, (ptrdiff_t)b->queries, 1};
    copy_slots[LANE_DTYPE].tile(&columns, &source, depth, b->queries);
    multiply(b,
             (matrix_product){
                 .m = b->keys, .n = b->queries, .k = depth, .a = of_keys, .b = columns, .c = out});
}

/* out[query] = the sum of factors[key, query] of_keys[key] */
static void mix_keys(const block *b, void *out, matrix factors, matrix of_keys, size_t width) {
    multiply(b, (matrix_product){.m = b->queries,
                                 .n = width,
                                 .k = b->keys,
                                 .a = turned(factors),
                                 .b = of_keys,
                                 .c = from_row(rows_of(out, width), b->row)});
}

/* out[key] += the sum of factors[key, query] of_queries[query] */
static void add_queries(const block *b, void *out, matrix factors, matrix of_queries,
                        size_t width) {
    multiply(b, (matrix_product){.m = b->keys,
                                 .n = width,
                                 .k = b->queries,
                                 .a = factors,
                                 .b = from_row(of_queries, b->row),
                                 .c = rows_of(out, width),
                                 .accumulate = true});
}

/* A last vector may reach into what follows in the scratch memory, and leaves it as is. */
static void hide_later_keys(const block *b) {
    if (b->keys <= b->first) return;
    const matrix weights = from_row(b->weights, b->first);
    const size_t keys = b->keys - b->first;
    for (size_t left = 0; left < keys; left += LANES) {
        ivec ahead = 1 - lane_indices(); /* of each query, the key is this far */
        for (size_t key = left + 1; key < keys; key++, ahead += 1) {
            lane *at = (lane *)from_row(weights, key).data + left;
            store(at, choose(ahead > 0, splat(-INFINITY), load(at)));
        }
    }
}

INLINE softmax_block in_place(const attention_head *head, const block *b, matrix m) {
    return (softmax_block){.out = m.data,
                           .x = m.data,
                           .y = b->weights.data,
                           .count = 1,
                           .length = b->keys,
                           .columns = b->queries,
                           .stride = b->queries,
                           .scale = 1 / sqrt((double)head->depth)};
}

static void weigh(const attention_head *head, const block *b) {
    compare(b, b->weights, head->keys, head->queries, head->depth);
    if (head->causal) hide_later_keys(b);
    const softmax_block scores = in_place(head, b, b->weights);
    activation_slots[LANE_DTYPE].softmax(&scores);
}

static void forward(const attention_head *head, void *scratch) {
    for (size_t first = head->first; first < head->end; first += block_size(head)) {
        const block b = block_at(head, first, scratch);
        weigh(head, &b);
        mix_keys(&b, head->out, b.weights, head->values, head->width);
    }
}

static void backward(const attention_head *head, void *scratch) {
    memset(head->key_gradient, 0, head->key_count * head->depth * sizeof(lane));
    memset(head->value_gradient, 0, head->key_count * head->width * sizeof(lane));
    for (size_t first = head->first; first < head->end; first += block_size(head)) {
        const block b = block_at(head, first, scratch);
        weigh(head, &b);
        add_queries(&b, head->value_gradient, b.weights, head->gradient, head->width);
        compare(&b, b.slopes, head->values, head->gradient, head->width);
        const softmax_block slopes = in_place(head, &b, b.slopes);
        activation_slots[LANE_DTYPE].softmax_backward(&slopes);
        add_queries(&b, head->key_gradient, b.slopes, head->queries, head->depth);
        mix_keys(&b, head->out, b.slopes, head->keys, head->depth);
    }
}

PROVIDE_KERNELS(dtype) {
    attention_slots[dtype].forward = forward;
    attention_slots[dtype].backward = backward;
}
