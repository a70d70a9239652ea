/* References for the special functions that libm lacks, in long double and MPFR. They owe nothing
 * to the library, and take any argument that an f64 holds. */
#ifndef TEST_SPECIAL_FUNCTIONS_H
#define TEST_SPECIAL_FUNCTIONS_H

#include "value.h"

Real reference_digamma(Real x);
Real reference_polygamma(Real n, Real x);
Real reference_zeta(Real s, Real q);

/* These take time in proportion to the square root of the parameters, close to the mean. */
Real reference_igamma(Real a, Real x);
Real reference_igammac(Real a, Real x);
Real reference_incomplete_beta(Real a, Real b, Real x);
Real reference_erfinv(Real x);

#endif
