/* Matrix products, for numbers. Transposed and broadcast views cost no copy. The second
 * operand may be packed weights, for which see pack.h.
 *
 * Floats add in their own range, and halves in that of f32. If the magnitudes of a sum's terms add
 * up to more, it may be infinite or NaN although it would fit. */
#ifndef TENON_MATMUL_H
#define TENON_MATMUL_H

#include "dims.h"

TN_BEGIN_API

/* NumPy's matmul: the last two axes are matrices and the others broadcast. A vector is a row on
 * the left and a column on the right. An inner size of 0 gives zeros. An operand may be sparse; its
 * absent entries then add nothing, even against an infinity. Of two, the smaller is made dense. */
tn_tensor *tn_matmul(tn_tensor *a, tn_tensor *b);

/* The same, after the TN_TRANSPOSE_ and TN_CONJUGATE_ flags. A vector is its own transpose. */
tn_tensor *tn_matmul_with(tn_tensor *a, tn_tensor *b, unsigned flags);

/* x @ weights + bias in one pass, for float x [..., in], weights [in, out] and bias [out]. */
tn_tensor *tn_linear(tn_tensor *x, tn_tensor *weights, tn_tensor *bias);

TN_END_API

#endif
