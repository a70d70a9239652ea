/* The tables of exp on wide vectors (fit.py): 2^(i / 16), and P for |r| <= ln 2 / 32. */
#ifndef KERNELS_EXPONENTIAL_EXP_STEPS_H
#define KERNELS_EXPONENTIAL_EXP_STEPS_H

#include "kernels/simd/pick.h"

#if LANE_BITS == 32
PICKED_TABLE exp_steps[] = {0x1p+0F,        0x1.0b5586p+0F, 0x1.172b84p+0F, 0x1.2387a6p+0F,
                            0x1.306fep+0F,  0x1.3dea64p+0F, 0x1.4bfdaep+0F, 0x1.5ab07ep+0F,
                            0x1.6a09e6p+0F, 0x1.7a1148p+0F, 0x1.8ace54p+0F, 0x1.9c4918p+0F,
                            0x1.ae89fap+0F, 0x1.c199bep+0F, 0x1.d5818ep+0F, 0x1.ea4afap+0F};
static const lane exp_step_tail[] = {0x1.00022p-1F, 0x1.555764p-3F};
#else
PICKED_TABLE exp_steps[] = {0x1p+0,
                            0x1.0b5586cf9890fp+0,
                            0x1.172b83c7d517bp+0,
                            0x1.2387a6e756238p+0,
                            0x1.306fe0a31b715p+0,
                            0x1.3dea64c123422p+0,
                            0x1.4bfdad5362a27p+0,
                            0x1.5ab07dd485429p+0,
                            0x1.6a09e667f3bcdp+0,
                            0x1.7a11473eb0187p+0,
                            0x1.8ace5422aa0dbp+0,
                            0x1.9c49182a3f09p+0,
                            0x1.ae89f995ad3adp+0,
                            0x1.c199bdd85529cp+0,
                            0x1.d5818dcfba487p+0,
                            0x1.ea4afa2a490dap+0};
static const lane exp_step_tail[] = {0x1.0000000000005p-1, 0x1.555555548eb8dp-3,
                                     0x1.555555545cd8ep-5, 0x1.11123b4a0ad93p-7,
                                     0x1.6c185facf79d1p-10};
#endif

#endif
