/* Special functions of one element, in f64. They take any argument, and serve f32 too. */
#ifndef KERNELS_SPECIAL_SCALAR_H
#define KERNELS_SPECIAL_SCALAR_H

double scalar_polygamma(double n, double x); /* but for n = 0 */
double scalar_zeta(double s, double q);
double scalar_incomplete_beta(double a, double b, double x);
double scalar_beta_density(double a, double b, double x);

#endif
