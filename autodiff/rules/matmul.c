/* For c = A B, with A and B the operands after their flags, dA = g B^H and dB = A^H g. */
#include "autodiff/slabs.h"
#include "autodiff/tape.h"

/* The flags of one operand, in the place of the first's. */
enum {
    TRANSPOSED = TN_TRANSPOSE_A,
    CONJUGATED = TN_CONJUGATE_A,
    ADJOINT = TRANSPOSED | CONJUGATED
};

static tn_tensor *product(tn_tensor *left, unsigned left_flags, tn_tensor *right,
                          unsigned right_flags) {
    return tn_matmul_with(left, right, left_flags | right_flags << 1);
}

/* The product of two factors, with the flags `undone` applied to it as a whole. */
static tn_tensor *product_undoing(unsigned undone, tn_tensor *left, unsigned left_flags,
                                  tn_tensor *right, unsigned right_flags) {
    if (undone & TRANSPOSED) return product(right, right_flags ^ undone, left, left_flags ^ undone);
    return product(left, left_flags ^ undone, right, right_flags ^ undone);
}

/* The same for an operand's gradient. If tn_transpose made the operand, the gradient is laid out as
 * a transpose too, so that it comes out of that op's rule row-major, without a copy. */
static tn_tensor *gradient_product(const backward *b, unsigned undone, tn_tensor *left,
                                   unsigned left_flags, tn_tensor *right, unsigned right_flags) {
    const record *origin = b->record->operands[b->operand].origin;
    if (!origin || !origin->count || origin->op != OP_transpose)
        return product_undoing(undone, left, left_flags, right, right_flags);
    return tn_transpose(product_undoing(undone ^ TRANSPOSED, left, left_flags, right, right_flags));
}

/* The call with its vectors made matrices. */
typedef struct {
    tn_tensor *gradient;
    bool a_is_vector, b_is_vector;
    unsigned a_flags, b_flags;
} matrices;

static unsigned flags_of(const backward *b) {
    return b->attributes ? *(const unsigned *)b->attributes : 0;
}

static matrices as_matrices(const backward *b) {
    const unsigned flags = flags_of(b);
    matrices m = {b->gradient, operand_rank(b, 0) == 1, operand_rank(b, 1) == 1, flags & ADJOINT,
                  flags >> 1 & ADJOINT};
    if (m.b_is_vector) {
        m.gradient = tn_expand_dims(m.gradient, -1);
        m.b_flags &= CONJUGATED;
    }
    if (m.a_is_vector) {
        m.gradient = tn_expand_dims(m.gradient, -2);
        m.a_flags &= CONJUGATED;
    }
    return m;
}

static tn_tensor *left_terms(const backward *b) {
    const matrices m = as_matrices(b);
    tn_tensor *right = m.b_is_vector ? tn_expand_dims(b->y, 1) : b->y;
    tn_tensor *gradient = gradient_product(b, m.a_flags, m.gradient, 0, right, m.b_flags ^ ADJOINT);
    return m.a_is_vector ? tn_squeeze(gradient, TN_AXES(-2)) : gradient;
}

static tn_tensor *stacked_rows(tn_tensor *x) {
    if (!x) return NULL;
    const int64_t last = x->shape.rank - 1;
    return tn_reshape(x, TN_SHAPE(dims_product(&x->shape, 0, last), x->shape.dims[last]));
}

/* A batch against one matrix is one tall product, not a sum of many. */
static bool stacks_rows(const backward *b) {
    return b->x->shape.rank > 2 && operand_rank(b, 1) <= 2 && !(flags_of(b) & TRANSPOSED);
}

static tn_tensor *right_terms(const backward *b) {
    matrices m = as_matrices(b);
    tn_tensor *left = m.a_is_vector ? tn_expand_dims(b->x, 0) : b->x;
    if (stacks_rows(b)) {
        left = stacked_rows(left);
        m.gradient = stacked_rows(m.gradient);
    }
    tn_tensor *gradient = gradient_product(b, m.b_flags, left, m.a_flags ^ ADJOINT, m.gradient, 0);
    return m.b_is_vector ? tn_squeeze(gradient, TN_AXES(-1)) : gradient;
}

/* A matrix that was broadcast over a batch has a term for each product. */
static tn_tensor *over_batch(const backward *b, gradient_fn *formula) {
    const int64_t rank = b->gradient->shape.rank;
    if (rank <= 2 || operand_rank(b, 0) == 1 || operand_rank(b, 1) == 1) return formula(b);
    const tn_shape own = operand_shape(b, b->operand);
    slab_plan plan = {
        formula, b->gradient->shape, (axis_set)3 << (rank - 2), b->gradient->dtype, own, false};
    for (int64_t back = 1; back <= 2; back++)
        plan.terms.dims[rank - back] = own.dims[own.rank - back];
    return same_shape(&plan.terms, &own) ? formula(b) : run_in_slabs(b, &plan);
}

static tn_tensor *left_gradient(const backward *b) { return over_batch(b, left_terms); }
static tn_tensor *right_gradient(const backward *b) {
    return stacks_rows(b) ? right_terms(b) : over_batch(b, right_terms);
}

const rule matmul_rule = {{{left_gradient, READS_Y}, {right_gradient, READS_X}}};
const rule linear_rule = {{{left_gradient, READS_Y}, {right_gradient, READS_X}, {pass_through, 0}}};
