/* Activation functions, for decimal dtypes. */
#ifndef TENON_ACTIVATION_H
#define TENON_ACTIVATION_H

#include "base.h"

TN_BEGIN_API

/* max(x, 0), keeping NaN. Its derivative at 0 is 0. */
tn_tensor *tn_relu(tn_tensor *x);

TN_END_API

#endif
