/* The accuracy sweep: each function, through the public API, against a wider reference. */
#ifndef TEST_ACCURACY_H
#define TEST_ACCURACY_H

#include "test/harness/value.h"

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

enum { MAX_ARITY = 3 };

/* A seeded source of arguments for one dtype. */
typedef struct {
    uint64_t state;
    tn_dtype dtype;
} Sampler;

/* A function and its reference, in the members for its number of operands. */
typedef struct {
    const char *name;
    tn_tensor *(*unary)(tn_tensor *);
    Real (*unary_reference)(Real);
    tn_tensor *(*binary)(tn_tensor *, tn_tensor *);
    Real (*binary_reference)(Real, Real);
    tn_tensor *(*ternary)(tn_tensor *, tn_tensor *, tn_tensor *);
    Real (*ternary_reference)(Real, Real, Real);

    double ulps; /* the bound; 0 for a special function's, which is relative */
    /* NULL, or whether the function has roots around here. The bound is then absolute below 1. */
    bool (*has_roots)(const Real *x);

    double low, high;                  /* the useful range of an only operand */
    void (*draw)(Sampler *s, Real *x); /* the arguments of several operands */
    int samples;                       /* for each dtype, where the default would be too slow */
} Function;

extern const Function functions[];
extern const int function_count;

/* Any bit pattern, the useful range, a moderate exponent, or close to a landmark of the dtype. */
Real draw_anywhere(Sampler *s, Real low, Real high);

void draw_pow(Sampler *s, Real *x);
void draw_atan2(Sampler *s, Real *x);
void draw_polygamma(Sampler *s, Real *x);
void draw_zeta(Sampler *s, Real *x);
void draw_igamma(Sampler *s, Real *x);
void draw_incomplete_beta(Sampler *s, Real *x);

/* The dtype's value with these low bits. */
Real value_of_bits(tn_dtype dtype, uint64_t bits);

/* An error in the table's unit, and as a share of the bound. */
typedef struct {
    double size, share;
} Error;

/* Whether the table's unit is the ULP, and not the relative error. */
bool is_in_ulps(const Function *f, tn_dtype dtype);

/* A wrong NaN, infinity or sign of zero is an infinite error. */
Error error_of(const Function *f, tn_dtype dtype, const Real *x, Real got, Real exact);

#endif
