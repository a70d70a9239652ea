/* Complex numbers and their parts, which are f32 for c64 and f64 for c128. */
#ifndef TENON_COMPLEX_H
#define TENON_COMPLEX_H

#include "base.h"

TN_BEGIN_API

/* real + imag i, from two f32 or two f64 tensors, which broadcast by NumPy's rules. */
tn_tensor *tn_complex(tn_tensor *real, tn_tensor *imag);

/* Copies of the parts of a complex tensor. */
tn_tensor *tn_real(tn_tensor *x);
tn_tensor *tn_imag(tn_tensor *x);

/* |x| of a complex tensor, without overflow or underflow on the way. It is infinite if either part
 * is, even beside a NaN. The gradient is 0 at 0. */
tn_tensor *tn_magnitude(tn_tensor *x);

/* atan2(imag, real) of a complex tensor, in [-pi, pi]. The gradient at 0 is not finite. */
tn_tensor *tn_angle(tn_tensor *x);

/* The complex conjugate. A tensor of any other dtype is copied. */
tn_tensor *tn_conjugate(tn_tensor *x);

TN_END_API

#endif
