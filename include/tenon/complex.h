/* Complex numbers and their parts. */
#ifndef TENON_COMPLEX_H
#define TENON_COMPLEX_H

#include "base.h"

TN_BEGIN_API

/* The complex conjugate. A tensor of any other dtype is copied. */
tn_tensor *tn_conjugate(tn_tensor *x);

TN_END_API

#endif
