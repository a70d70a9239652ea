/* Records for tenon/sparse.h, and for tn_matmul_with on a sparse operand. A record's call makes a
 * tensor of the trial's shape from its first two operands, the indices and the values. */
#include "test/harness/harness.h"

enum { STORABLE = NUMBERS | BOOLS };

static int64_t draw_entry_count(Trial *t, int64_t places) {
    return t->size == LARGE ? places / 2 : draw_integer(t, places > 0, places ? places + 2 : 0);
}

static void draw_entries(Trial *t, tn_shape shape) {
    int64_t count = draw_entry_count(t, count_of_shape(shape));
    t->shape = shape;
    Array *indices = draw_indices(t, TN_SHAPE(count, shape.rank), 1);
    for (int64_t i = 0; i < indices->count; i++)
        indices->at[i] = draw_integer(t, 0, shape.dims[i % shape.rank] - 1);
    draw_operand(t, t->dtype, TN_SHAPE(count));
}

static void draw_sparse(Trial *t) { draw_entries(t, draw_shape(t, 0, 4)); }

static void draw_slices(Trial *t) {
    tn_shape shape = t->shape = draw_shape(t, 1, 3);
    shape.dims[0] = draw_entry_count(t, shape.dims[0]);
    draw_indices(t, TN_SHAPE(shape.dims[0]), t->shape.dims[0]);
    draw_operand(t, t->dtype, shape);
}

static Index index_of_value(const Trial *t, int64_t position) {
    const Array *indices = &t->in[0];
    Index index = unravel(t->in[1].shape, position);
    int64_t entry = index.at[0], depth = indices->shape.rank == 2 ? t->shape.rank : 1;
    for (int64_t axis = 0; axis < depth; axis++)
        index.at[axis] = (int64_t)creall(indices->at[entry * depth + axis]);
    return index;
}

static void add_term(Array *y, int64_t at, Value term) {
    y->at[at] = y->dtype == TN_BOOL ? y->at[at] || term : add_in(y->dtype, y->at[at], term);
    y->magnitude[at] += fabsl(creall(term)) + fabsl(cimagl(term));
}

static void dense_reference(Trial *t) {
    Array *y = add_summed_result(t, t->dtype, t->shape);
    for (int64_t i = 0; i < t->in[1].count; i++)
        add_term(y, ravel(t->shape, index_of_value(t, i)), t->in[1].at[i]);
}

static tn_tensor *call_sparse(Trial *t, tn_tensor **x) {
    return tn_to_dense(tn_sparse(x[0], x[1], t->shape));
}

static tn_tensor *call_slices(Trial *t, tn_tensor **x) {
    return tn_to_dense(tn_indexed_slices(x[0], x[1], t->shape));
}

static void sparse_refusals(Trial *t) {
    tn_tensor *indices = TENSOR(TN_I64, TN_SHAPE(2, 2), 0, 1, 2, 3), *values = ONES(t->dtype, 2);
    REFUSES(tn_sparse(indices, values, TN_SHAPE(4, 3)), TN_ERROR_RANGE, "index 3, of entry 1");
    REFUSES(tn_sparse(tn_negate(indices), values, TN_SHAPE(4, 4)), TN_ERROR_RANGE, "-1");
    REFUSES(tn_sparse(indices, values, TN_SHAPE(4, 4, 4)), TN_ERROR_SHAPE, "[2, 3]");
    REFUSES(tn_sparse(indices, ONES(t->dtype, 3), TN_SHAPE(4, 4)), TN_ERROR_SHAPE, "[3]");
    REFUSES(tn_sparse(indices, values, TN_SHAPE(4, TN_UNKNOWN)), TN_ERROR_SHAPE, "known");
    REFUSES(tn_sparse(indices, values, TN_SHAPE(1LL << 31, 1LL << 31)), TN_ERROR_SHAPE, "2^62");
    REFUSES(tn_sparse(ONES(TN_U8, 2, 2), values, TN_SHAPE(4, 4)), TN_ERROR_DTYPE, "u8");
}

static void slices_refusals(Trial *t) {
    tn_tensor *rows = VECTOR(TN_I32, 0, 3), *values = ONES(t->dtype, 2, 5);
    REFUSES(tn_indexed_slices(rows, values, TN_SHAPE(3, 5)), TN_ERROR_RANGE, "index 3");
    REFUSES(tn_indexed_slices(rows, values, TN_SHAPE(4, 6)), TN_ERROR_SHAPE, "[2, 6]");
    REFUSES(tn_indexed_slices(rows, values, TN_SCALAR), TN_ERROR_SHAPE, "scalar");
}

static void draw_dense(Trial *t) { draw_operand(t, t->dtype, draw_shape(t, 0, 4)); }

static tn_tensor *call_to_sparse(Trial *t, tn_tensor **x) {
    return (void)t, tn_to_dense(tn_to_sparse(x[0]));
}

static void same_reference(Trial *t) {
    Array *y = add_result(t, t->dtype, t->in[0].shape);
    for (int64_t i = 0; i < y->count; i++) y->at[i] = t->in[0].at[i];
}

/* A product is described as if the sparse operand were on the left and had no flags. */
typedef struct {
    bool sparse_is_left, sparse_turned, dense_turned, sparse_conjugated, dense_conjugated;
} Sides;

static Sides sides_of(const Trial *t) {
    bool left = t->ints[0], a_turned = t->flags & TN_TRANSPOSE_A,
         b_turned = t->flags & TN_TRANSPOSE_B;
    bool a_conjugated = t->flags & TN_CONJUGATE_A, b_conjugated = t->flags & TN_CONJUGATE_B;
    return left ? (Sides){left, a_turned, b_turned, a_conjugated, b_conjugated}
                : (Sides){left, !b_turned, !a_turned, b_conjugated, a_conjugated};
}

static tn_shape draw_factor(Trial *t, tn_shape batch, int64_t outer, int64_t inner,
                            bool inner_first) {
    if (t->size != LARGE && one_in(t, 6)) return TN_SHAPE(inner);
    return joined_dims(draw_broadcastable(t, batch),
                       inner_first ? TN_SHAPE(inner, outer) : TN_SHAPE(outer, inner));
}

static void draw_product(Trial *t) {
    static const int64_t large[][3] = {{40, 500, 91}, {2000, 60, 1}, {300, 70, 24}};
    const int64_t *chosen = large[draw_integer(t, 0, COUNT_OF(large) - 1)];
    tn_shape sizes =
        t->size == LARGE ? TN_SHAPE(chosen[0], chosen[1], chosen[2]) : draw_shape(t, 3, 3);
    tn_shape batch =
        t->size == LARGE || one_in(t, 2) ? TN_SCALAR : TN_SHAPE(2, t->size == TINY ? 1 : 3);
    t->ints[0] = one_in(t, 2);
    t->flags = (unsigned)draw_integer(t, 0, 15) * TN_TRANSPOSE_A;
    Sides sides = sides_of(t);
    draw_entries(t, draw_factor(t, batch, sizes.dims[0], sizes.dims[1], sides.sparse_turned));
    draw_operand(t, t->dtype,
                 draw_factor(t, batch, sizes.dims[2], sizes.dims[1], !sides.dense_turned));
}

/* What the maker would refuse goes straight to the product, which must refuse it too. */
static tn_tensor *call_product(Trial *t, tn_tensor **x) {
    tn_tensor *sparse = !x[0] || !x[1]               ? NULL
                        : among(t->dtype, QUANTIZED) ? x[1]
                                                     : tn_sparse(x[0], x[1], t->shape);
    return t->ints[0] ? tn_matmul_with(sparse, x[2], t->flags)
                      : tn_matmul_with(x[2], sparse, t->flags);
}

static tn_shape batch_of(tn_shape shape) {
    return dims_between(shape, 0, shape.rank > 2 ? shape.rank - 2 : 0);
}

static tn_shape outer_of(tn_shape shape, bool inner_first) {
    return shape.rank == 1 ? TN_SCALAR : TN_SHAPE(shape.dims[shape.rank - (inner_first ? 1 : 2)]);
}

static void product_reference(Trial *t) {
    Sides sides = sides_of(t);
    const Array *dense = &t->in[2];
    tn_shape own_batch = batch_of(t->shape),
             batch = common_shape(own_batch, batch_of(dense->shape));
    tn_shape down = outer_of(t->shape, sides.sparse_turned),
             across = outer_of(dense->shape, !sides.dense_turned);
    int64_t rank = t->shape.rank, rows = count_of_shape(down), columns = count_of_shape(across);
    int64_t inner_axis = rank > 1 && sides.sparse_turned ? rank - 2 : rank - 1,
            inner = t->shape.dims[inner_axis];
    tn_shape matrix = sides.sparse_is_left ? joined_dims(down, across) : joined_dims(across, down);
    Array *y = add_summed_result(t, t->dtype, joined_dims(batch, matrix));
    for (int64_t entry = 0; entry < t->in[1].count; entry++) {
        Index index = index_of_value(t, entry);
        int64_t k = index.at[inner_axis], i = rank > 1 ? index.at[2 * rank - 3 - inner_axis] : 0;
        Value weight = sides.sparse_conjugated ? conjl(t->in[1].at[entry]) : t->in[1].at[entry];
        for (int64_t b = 0; b < count_of_shape(batch); b++) {
            if (broadcast_position(own_batch, batch, b) != ravel(own_batch, index)) continue;
            const Value *other =
                dense->at + broadcast_position(batch_of(dense->shape), batch, b) * inner * columns;
            for (int64_t j = 0; j < columns; j++) {
                Value x = other[sides.dense_turned ? j * inner + k : k * columns + j];
                add_term(
                    y, b * rows * columns + (sides.sparse_is_left ? i * columns + j : j * rows + i),
                    multiply_in(t->dtype, weight, sides.dense_conjugated ? conjl(x) : x));
            }
        }
    }
}

static void product_refusals(Trial *t) {
    tn_tensor *dense = ONES(t->dtype, 2, 3), *a = tn_to_sparse(dense);
    tn_tensor *slices = tn_indexed_slices(VECTOR(TN_I32, 0, 1), dense, TN_SHAPE(3, 3));
    REFUSES(tn_matmul(a, dense), TN_ERROR_SHAPE, "[2, 3] by [2, 3]");
    REFUSES(tn_matmul(a, ONES(TN_F64, 3, 2)), TN_ERROR_DTYPE, "f64");
    REFUSES(tn_matmul(a, slices), TN_ERROR_DTYPE, "tn_to_dense");
    REFUSES(tn_matmul_with(a, dense, TN_KEEP_DIMS), TN_ERROR_ARGUMENT, "flag");
}

#define SUMMED .ulps = 16, .gradient = DIFFERENTIABLE

static const Record records[] = {
    {.name = "sparse",
     .dtypes = STORABLE,
     .draw = draw_sparse,
     .call = call_sparse,
     .reference = dense_reference,
     .refusals = sparse_refusals,
     SUMMED},
    {.name = "indexed_slices",
     .dtypes = STORABLE,
     .draw = draw_slices,
     .call = call_slices,
     .reference = dense_reference,
     .refusals = slices_refusals,
     SUMMED},
    {.name = "to_sparse",
     .dtypes = STORABLE,
     .draw = draw_dense,
     .call = call_to_sparse,
     .reference = same_reference,
     .any_zero_sign = true,
     .gradient = DIFFERENTIABLE},
    {.name = "matmul_with",
     .dtypes = NUMBERS,
     .draw = draw_product,
     .call = call_product,
     .reference = product_reference,
     .refusals = product_refusals,
     .rounds = 24,
     SUMMED},
};
RECORDS(records)
