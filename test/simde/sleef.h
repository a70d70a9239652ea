/* Stands in for SLEEF's header in `make test-avx512`: each AVX-512 function that the kernels call
 * is its AVX2 twin on each half. SLEEF's finz_ functions give the same bits at every width. */
#include_next <sleef.h>

#if defined(TARGET_avx512) && !defined(TEST_SIMDE_SLEEF_H)
#define TEST_SIMDE_SLEEF_H

typedef __typeof__(Sleef_finz_sinf8_u10avx2) unary_half_f32;
typedef __typeof__(Sleef_finz_sind4_u10avx2) unary_half_f64;
typedef __typeof__(Sleef_finz_powf8_u10avx2) binary_half_f32;
typedef __typeof__(Sleef_finz_powd4_u10avx2) binary_half_f64;

static inline __m512 unary_f32(unary_half_f32 *function, __m512 x) {
    emulated_vector a = {.floats = x};
    for (int i = 0; i < 2; i++) a.half_floats[i] = function(a.half_floats[i]);
    return a.floats;
}

static inline __m512 binary_f32(binary_half_f32 *function, __m512 x, __m512 y) {
    emulated_vector a = {.floats = x}, b = {.floats = y};
    for (int i = 0; i < 2; i++) a.half_floats[i] = function(a.half_floats[i], b.half_floats[i]);
    return a.floats;
}

static inline __m512d unary_f64(unary_half_f64 *function, __m512d x) {
    emulated_vector a = {.doubles = x};
    for (int i = 0; i < 2; i++) a.half_doubles[i] = function(a.half_doubles[i]);
    return a.doubles;
}

static inline __m512d binary_f64(binary_half_f64 *function, __m512d x, __m512d y) {
    emulated_vector a = {.doubles = x}, b = {.doubles = y};
    for (int i = 0; i < 2; i++) a.half_doubles[i] = function(a.half_doubles[i], b.half_doubles[i]);
    return a.doubles;
}

#define Sleef_finz_acosf16_u10avx512f(x) unary_f32(Sleef_finz_acosf8_u10avx2, x)
#define Sleef_finz_acosd8_u10avx512f(x) unary_f64(Sleef_finz_acosd4_u10avx2, x)
#define Sleef_finz_acoshf16_u10avx512f(x) unary_f32(Sleef_finz_acoshf8_u10avx2, x)
#define Sleef_finz_acoshd8_u10avx512f(x) unary_f64(Sleef_finz_acoshd4_u10avx2, x)
#define Sleef_finz_asinf16_u10avx512f(x) unary_f32(Sleef_finz_asinf8_u10avx2, x)
#define Sleef_finz_asind8_u10avx512f(x) unary_f64(Sleef_finz_asind4_u10avx2, x)
#define Sleef_finz_asinhf16_u10avx512f(x) unary_f32(Sleef_finz_asinhf8_u10avx2, x)
#define Sleef_finz_asinhd8_u10avx512f(x) unary_f64(Sleef_finz_asinhd4_u10avx2, x)
#define Sleef_finz_atanf16_u10avx512f(x) unary_f32(Sleef_finz_atanf8_u10avx2, x)
#define Sleef_finz_atand8_u10avx512f(x) unary_f64(Sleef_finz_atand4_u10avx2, x)
#define Sleef_finz_atan2f16_u10avx512f(x, y) binary_f32(Sleef_finz_atan2f8_u10avx2, x, y)
#define Sleef_finz_atan2d8_u10avx512f(x, y) binary_f64(Sleef_finz_atan2d4_u10avx2, x, y)
#define Sleef_finz_atanhf16_u10avx512f(x) unary_f32(Sleef_finz_atanhf8_u10avx2, x)
#define Sleef_finz_atanhd8_u10avx512f(x) unary_f64(Sleef_finz_atanhd4_u10avx2, x)
#define Sleef_finz_cosf16_u10avx512f(x) unary_f32(Sleef_finz_cosf8_u10avx2, x)
#define Sleef_finz_cosd8_u10avx512f(x) unary_f64(Sleef_finz_cosd4_u10avx2, x)
#define Sleef_finz_cosf16_u35avx512f(x) unary_f32(Sleef_finz_cosf8_u35avx2, x)
#define Sleef_finz_cosd8_u35avx512f(x) unary_f64(Sleef_finz_cosd4_u35avx2, x)
#define Sleef_finz_coshf16_u10avx512f(x) unary_f32(Sleef_finz_coshf8_u10avx2, x)
#define Sleef_finz_coshd8_u10avx512f(x) unary_f64(Sleef_finz_coshd4_u10avx2, x)
#define Sleef_finz_powf16_u10avx512f(x, y) binary_f32(Sleef_finz_powf8_u10avx2, x, y)
#define Sleef_finz_powd8_u10avx512f(x, y) binary_f64(Sleef_finz_powd4_u10avx2, x, y)
#define Sleef_finz_sinf16_u10avx512f(x) unary_f32(Sleef_finz_sinf8_u10avx2, x)
#define Sleef_finz_sind8_u10avx512f(x) unary_f64(Sleef_finz_sind4_u10avx2, x)
#define Sleef_finz_sinf16_u35avx512f(x) unary_f32(Sleef_finz_sinf8_u35avx2, x)
#define Sleef_finz_sind8_u35avx512f(x) unary_f64(Sleef_finz_sind4_u35avx2, x)
#define Sleef_finz_sinhf16_u10avx512f(x) unary_f32(Sleef_finz_sinhf8_u10avx2, x)
#define Sleef_finz_sinhd8_u10avx512f(x) unary_f64(Sleef_finz_sinhd4_u10avx2, x)
#define Sleef_finz_tanf16_u10avx512f(x) unary_f32(Sleef_finz_tanf8_u10avx2, x)
#define Sleef_finz_tand8_u10avx512f(x) unary_f64(Sleef_finz_tand4_u10avx2, x)

#endif
