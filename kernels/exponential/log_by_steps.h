/* log(x) for any x, on wide vectors. With x = 2^n m, m in [3/4, 3/2) and r = m inverse - 1, it is
 * n ln 2 - log(inverse) + r + r^2 P(r). The leading bits of m choose the inverse, which is 1 on
 * both sides of 1, and has a logarithm that the lane holds almost exactly (fit.py). Worst errors
 * measured, in ULP: 1.1 in f32, 1.2 in f64. */
#ifndef KERNELS_EXPONENTIAL_LOG_BY_STEPS_H
#define KERNELS_EXPONENTIAL_LOG_BY_STEPS_H

#include "kernels/simd/binade.h"
#include "kernels/simd/pick.h"

#if LANE_BITS == 32
PICKED_TABLE step_inverses[] = {
    0x1p+0F,        0x1.e9108ap-1F, 0x1.dae2ecp-1F, 0x1.cd8564p-1F, 0x1.c0e07cp-1F, 0x1.b4e824p-1F,
    0x1.a98eeap-1F, 0x1.9ec8f2p-1F, 0x1.948e3p-1F,  0x1.8acbacp-1F, 0x1.818492p-1F, 0x1.78a1b4p-1F,
    0x1.702dfep-1F, 0x1.68141ap-1F, 0x1.60582ep-1F, 0x1.58ed08p-1F, 0x1.51cefap+0F, 0x1.4afcp+0F,
    0x1.446f8p+0F,  0x1.3e2198p+0F, 0x1.381504p+0F, 0x1.323e3cp+0F, 0x1.2ca136p+0F, 0x1.27364ap+0F,
    0x1.21fd04p+0F, 0x1.1ceedep+0F, 0x1.181182p+0F, 0x1.135bb2p+0F, 0x1.0ecf54p+0F, 0x1.0a6684p+0F,
    0x1.06266cp+0F, 0x1p+0F};
PICKED_TABLE log_steps[] = {0x0p+0F,         0x1.777088p-5F,  0x1.343846p-4F,  0x1.a926fcp-4F,
                            0x1.0d77b2p-3F,  0x1.44d28ep-3F,  0x1.7ab8cap-3F,  0x1.af3c6ap-3F,
                            0x1.e260a4p-3F,  0x1.0a3208p-2F,  0x1.228bfcp-2F,  0x1.3a6d24p-2F,
                            0x1.51aaeep-2F,  0x1.687358p-2F,  0x1.7eaf3ep-2F,  0x1.947992p-2F,
                            -0x1.1bf4fcp-2F, -0x1.070f26p-2F, -0x1.e530c8p-3F, -0x1.bd00b6p-3F,
                            -0x1.95af98p-3F, -0x1.6f015ap-3F, -0x1.491e18p-3F, -0x1.23dfb4p-3F,
                            -0x1.fe9eecp-4F, -0x1.b6964p-4F,  -0x1.700d3ep-4F, -0x1.2a9442p-4F,
                            -0x1.ccb6eap-5F, -0x1.463b48p-5F, -0x1.84f3bp-6F,  0x0p+0F};
static const lane log_step_tail[] = {-0x1.000028p-1F, 0x1.555e42p-2F, -0x1.f3c86p-3F};
#else
PICKED_TABLE step_inverses[] = {0x1p+0,
                                0x1.d41d41d41d28dp-1,
                                0x1.bacf914c1bad2p-1,
                                0x1.a41a41a41a28cp-1,
                                0x1.8f9c18f9c18fcp-1,
                                0x1.7d05f417d077ep-1,
                                0x1.6c16c16c16c19p-1,
                                0x1.5c9882b931055p-1,
                                0x1.4e5e0a72f0532p+0,
                                0x1.4141414141417p+0,
                                0x1.3521cfb2b78c2p+0,
                                0x1.29e4129e411d9p+0,
                                0x1.1f7047dc12037p+0,
                                0x1.15b1e5f752645p+0,
                                0x1.0c9714fbcdb02p+0,
                                0x1p+0};
PICKED_TABLE log_steps[] = {0x0p+0,
                            0x1.6f0d28ae578fap-4,
                            0x1.29552f81ff518p-3,
                            0x1.9525a9cf45e4ap-3,
                            0x1.fb9186d5e3e1fp-3,
                            0x1.2e8e2bae1190ep-2,
                            0x1.5d1bdbf5809c4p-2,
                            0x1.89a3386c14261p-2,
                            -0x1.1178e8227e465p-2,
                            -0x1.d1037f2655e8ep-3,
                            -0x1.823c16551a3c7p-3,
                            -0x1.365fcb0158acap-3,
                            -0x1.da727638451b2p-4,
                            -0x1.4d3115d207326p-4,
                            -0x1.894aa149fcbp-5,
                            0x0p+0};
static const lane log_step_tail[] = {
    -0x1.0000000000002p-1, 0x1.5555555555f57p-2,  -0x1.fffffffff3d13p-3,
    0x1.99999980ca316p-3,  -0x1.555554a700483p-3, 0x1.2492d6d09de98p-3,
    -0x1.0009cdedd07fp-3,  0x1.c57c6ec3f192p-4,   -0x1.66329bd4ac9dcp-4};
#endif

INLINE vec log_by_steps(vec x) {
    const vec m = scaled_near_one(x), n = binade_of(x) - binade_of(m);
    const ivec part = (ivec)m >> (FRACTION_BITS - BY_PRECISION(5, 4));
    const vec r = vfma(m, pick_from_pair(step_inverses, part), splat(-1));
    const vec rise = vfma(POLYNOMIAL(r, log_step_tail), r * r, r);
    return vfma(n, splat((lane)M_LN2), pick_from_pair(log_steps, part) + rise);
}

#endif
