/* log Gamma(x) = w log x + P(x), with P in pieces (fit.py). In the first, w = -1 takes out the
 * pole. In the last, from 56 on, w = x - 1/2 as in Stirling's formula, and x - 56 is subtracted.
 * Between them w = 0, and the pieces that end at a root have it as their centre.
 * Worst relative error measured: 5.1e-7. */
#ifndef KERNELS_SPECIAL_GAMMA_PIECES_H
#define KERNELS_SPECIAL_GAMMA_PIECES_H

#include "kernels/exponential/log.h"
#include "kernels/simd/opaque.h"
#include "kernels/simd/piecewise.h"

static const piecewise log_gamma_pieces = {
    0x1p-2F,
    {0x1p+1F,     0x1.61ap+1F, 0x1.a1bp+1F, 0x1.e1dp+1F, 0x1.1e9p+2F, 0x1.61ap+2F, 0x1.a1p+2F,
     0x1.deep+2F, 0x1.204p+3F, 0x1.5fcp+3F, 0x1.a16p+3F, 0x1.dfdp+3F, 0x1.205p+4F, 0x1.601p+4F,
     0x1.9eep+4F, 0x1.de7p+4F, 0x1.1e6p+5F, 0x1.605p+5F, 0x1.9ffp+5F, 0x1p+7F,     0x0p+0F,
     0x1.5f7p-2F, 0x1.a1dp-2F, 0x1.e1cp-2F, 0x1.20cp-1F, 0x1.609p-1F, 0x1.9eep-1F, 0x1p+0F,
     0x1p+0F,     0x1.60ep+0F, 0x1.9eap+0F, 0x1p+1F},
    {{0x0p+0F,         0x1.f14d34p-2F, 0x1.e602e2p-1F, 0x1.80eb58p+0F, 0x1.3617e4p+1F,
      0x1.ffd82ep+1F,  0x1.6c32bcp+2F, 0x1.e002b8p+2F, 0x1.53e1fp+3F,  0x1.e2c0dcp+3F,
      0x1.418882p+4F,  0x1.92cf1p+4F,  0x1.0c7ce8p+5F, 0x1.6b2312p+5F, 0x1.ce3534p+5F,
      0x1.1bb4eep+6F,  0x1.6da592p+6F, 0x1.e6b8cep+6F, 0x1.30c1f2p+7F, -0x1.b8a4aep+5F,
      0x0p+0F,         0x1.e8f594p-1F, 0x1.8d7ffp-1F,  0x1.43e3dcp-1F, 0x1.d32418p-2F,
      0x1.198fe6p-2F,  0x1.234e0ap-3F, 0x0p+0F,        0x0p+0F,        -0x1.e385ecp-4F,
      -0x1.c25e2ep-4F, 0x0p+0F},
     {0x1.b0ee66p-2F,  0x1.a61d1ep-1F,  0x1.058fa8p+0F, 0x1.2fd584p+0F,  0x1.621de6p+0F,
      0x1.9dbb78p+0F,  0x1.cba64ap+0F,  0x1.f1ba32p+0F, 0x1.121e9cp+1F,  0x1.2ceddcp+1F,
      0x1.43c432p+1F,  0x1.5643cp+1F,   0x1.6e8598p+1F, 0x1.88bedcp+1F,  0x1.9e34a6p+1F,
      0x1.b0c8ap+1F,   0x1.c82b84p+1F,  0x1.e307f6p+1F, 0x1.f8814cp+1F,  -0x1.2e778ep-18F,
      -0x1.27881p-1F,  -0x1.847baep+1F, -0x1.4084dp+1F, -0x1.0efc5ep+1F, -0x1.adb2f8p+0F,
      -0x1.40b4e6p+0F, -0x1.e212d8p-1F, -0x1.2788dp-1F, -0x1.2788c8p-1F, -0x1.57076ep-4F,
      0x1.246122p-3F,  0x1.b0ee6p-2F},
     {0x1.4a325p-2F,  0x1.bda1a8p-3F, 0x1.6eb5fcp-3F, 0x1.3754dep-3F, 0x1.001ddp-3F,
      0x1.9633ecp-4F, 0x1.53ab7ap-4F, 0x1.24cf5cp-4F, 0x1.e0e2bap-5F, 0x1.861718p-5F,
      0x1.46627p-5F,  0x1.1a7c22p-5F, 0x1.d3769ep-6F, 0x1.7ce28p-6F,  0x1.4219fp-6F,
      0x1.16971ap-6F, 0x1.d024d4p-7F, 0x1.7849d8p-7F, 0x1.3e2c82p-7F, 0x1.6ad714p-25F,
      0x1.a4f6fp-1F,  0x1.32620cp+2F, 0x1.c18bfap+1F, 0x1.5e97b8p+1F, 0x1.01d3d4p+1F,
      0x1.745ddcp+0F, 0x1.20979cp+0F, 0x1.a519b8p-1F, 0x1.a514e2p-1F, 0x1.0c10c4p-1F,
      0x1.b08d9ap-2F, 0x1.4a346p-2F},
     {-0x1.133354p-4F,  -0x1.fdb75p-6F,   -0x1.5ab226p-6F,  -0x1.f51ff6p-7F,  -0x1.53edf2p-7F,
      -0x1.ac4698p-8F,  -0x1.2bc464p-8F,  -0x1.bdcc6ep-9F,  -0x1.2cbe14p-9F,  -0x1.8bf8ep-10F,
      -0x1.1541dcp-10F, -0x1.9f71aep-11F, -0x1.1c6fcep-11F, -0x1.79b686p-12F, -0x1.0e25bep-12F,
      -0x1.94328ap-13F, -0x1.187fb6p-13F, -0x1.70b44ep-14F, -0x1.079f06p-14F, -0x1.1e9442p-31F,
      -0x1.95fc58p-2F,  -0x1.0dbedep+3F,  -0x1.446ee6p+2F,  -0x1.ac56a2p+1F,  -0x1.fb811cp+0F,
      -0x1.1f8fb8p+0F,  -0x1.6ce13ap-1F,  -0x1.9aa49p-2F,   -0x1.98ec36p-2F,  -0x1.5f64c6p-3F,
      -0x1.d1c5bcp-4F,  -0x1.1413a8p-4F},
     {0x1.40b362p-6F,  0x1.b213b2p-8F,  0x1.e8e62ap-9F,  0x1.2d458ap-9F,  0x1.539422p-10F,
      0x1.536786p-11F, 0x1.8d556cp-12F, 0x1.fd8812p-13F, 0x1.1c0136p-13F, 0x1.2ec414p-14F,
      0x1.62582ep-15F, 0x1.cb31fep-16F, 0x1.05755ap-16F, 0x1.1a274ap-17F, 0x1.54fa74p-18F,
      0x1.b8e45cp-19F, 0x1.000b1cp-19F, 0x1.103c0cp-20F, 0x1.48bbcep-21F, 0x1.b204f4p-39F,
      0x1.eda538p-3F,  0x1.23f3b8p+4F,  0x1.24906p+3F,   0x1.4bf9c6p+2F,  0x1.466f46p+1F,
      0x1.289628p+0F,  0x1.399c2p-1F,   0x1.0d9714p-2F,  0x1.051c76p-2F,  0x1.4b6e1ep-4F,
      0x1.6c4064p-5F,  0x1.48a546p-6F},
     {-0x1.37dc0ep-8F,  -0x1.c63462p-10F, -0x1.a603d4p-11F, -0x1.b91232p-12F, -0x1.9015acp-13F,
      -0x1.4a2472p-14F, -0x1.416866p-15F, -0x1.5bf58ep-16F, -0x1.448a34p-17F, -0x1.15bdb4p-18F,
      -0x1.14068cp-19F, -0x1.3214ccp-20F, -0x1.2325dp-21F,  -0x1.fed1e8p-23F, -0x1.000812p-23F,
      -0x1.1d248p-24F,  -0x1.1326f8p-25F, -0x1.e5b032p-27F, -0x1.ec6e84p-28F, -0x1.b073fap-48F,
      -0x1.b18396p-4F,  -0x1.5037c6p+5F,  -0x1.238168p+4F,  -0x1.1cadfap+3F,  -0x1.cc3564p+1F,
      -0x1.517f8cp+0F,  -0x1.26009ap-1F,  -0x1.15571cp-2F,  -0x1.082b68p-3F,  -0x1.6e36eap-5F,
      -0x1.4405a4p-6F,  -0x1.3a46dap-7F}}};

enum { FIRST_PIECE = 20, LAST_PIECE = 19 }; /* by the low bits of their index */

#define LAST_PIECE_START 56.0F
#define LAST_PIECE_END 384.0F /* what P lacks beyond is lost in the rounding */

PICKED_TABLE log_weights[PIECES] = {[FIRST_PIECE] = -1, [LAST_PIECE] = LAST_PIECE_START - 0.5F};

INLINE vec log_gamma_in_range(vec x) {
    const vec bounded = lesser(x, splat(LAST_PIECE_START)), excess = x - bounded;
    const ivec piece = piece_of(bounded, &log_gamma_pieces);
    const piece_terms t =
        terms_in_piece(lesser(x, splat(LAST_PIECE_END)), piece, &log_gamma_pieces);
    /* Interleaving several whole vectors would push the tables out of the registers. */
    const vec logarithm = log_in_range(opaque(x));
    return vfma(pick_from_pair(log_weights, piece) + excess, logarithm,
                vfma(t.slope, t.offset, t.start) - excess);
}

#endif
