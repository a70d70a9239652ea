/* Records for tenon/complex.h. */
#include "test/harness/harness.h"

static Value real_part(Value z) { return creall(z); }
static Value imaginary_part(Value z) { return cimagl(z); }
static Value magnitude(Value z) { return cabsl(z); }
static Value angle(Value z) { return cargl(z); }
static Value from_parts(Value re, Value im) { return complex_value(creall(re), creall(im)); }

static tn_dtype gives_complex(const Trial *t) { return t->dtype == TN_F32 ? TN_C64 : TN_C128; }

#define TO_PART .dtypes = COMPLEXES, .result_dtype = gives_part, .gradient = DIFFERENTIABLE

static const Record records[] = {
    {UNARY(conjugate, .value = conjl), .dtypes = ANYTHING, .gradient = DIFFERENTIABLE},
    {UNARY(real, .value = real_part), TO_PART},
    {UNARY(imag, .value = imaginary_part), TO_PART},
    {UNARY(magnitude, .value = magnitude), TO_PART, .ulps = 2},
    {UNARY(angle, .value = angle), TO_PART, .ulps = 2},
    {.name = "complex",
     .binary = {.function = tn_complex, .value = from_parts},
     .dtypes = ONLY(TN_F32) | ONLY(TN_F64),
     .result_dtype = gives_complex,
     .gradient = DIFFERENTIABLE},
};
RECORDS(records)

/* Parts of every size, with the ends of the range among them. */
LOOP_TEST(polar_parts_hold_over_the_whole_range, 2) {
    enum { SIZES = 41 };
    const tn_dtype dtype = _i ? TN_C128 : TN_C64, part = part_dtype(dtype);
    const Real least = ulp_in(part, 0), ratio = highest_in(part) / 2 / least;
    Array z = host_array(dtype, TN_SHAPE(SIZES, SIZES));
    for (int i = 0; i < z.count; i++) {
        int row = i / SIZES, column = i % SIZES;
        z.at[i] = round_in(
            dtype, complex_value((i % 2 ? -least : least) * powl(ratio, row / (SIZES - 1.0L)),
                                 least * powl(ratio, column / (SIZES - 1.0L))));
    }
    for (int isa = 0; use_nth_isa(isa); isa++) {
        Array sizes = array_of(tn_magnitude(tensor_of(&z))),
              angles = array_of(tn_angle(tensor_of(&z)));
        for (int i = 0; i < z.count; i++) {
            Real size = cabsl(z.at[i]), turn = cargl(z.at[i]);
            ck_assert_msg(cabsl(sizes.at[i] - size) <= 2 * ulp_in(part, size) &&
                              cabsl(angles.at[i] - turn) <= 2 * ulp_in(part, turn),
                          "%Lg%+Lgi gives %Lg and %Lg", creall(z.at[i]), cimagl(z.at[i]),
                          creall(sizes.at[i]), creall(angles.at[i]));
        }
    }
}

TEST(an_infinite_part_outweighs_nan) {
    EXPECT_VALUES(
        tn_magnitude(VECTOR(TN_C64, complex_value(NAN, -INFINITY), complex_value(NAN, 1))),
        INFINITY, NAN);
}
