/* The kernels' one header: a table of slots for each dtype, filled for the ISA in use. */
#ifndef KERNELS_KERNELS_H
#define KERNELS_KERNELS_H

#include "kernels/arithmetic/slots.h"
#include "kernels/cast/slots.h"
#include "kernels/clip/slots.h"
#include "kernels/compare/slots.h"
#include "kernels/complex/slots.h"
#include "kernels/copy/slots.h"
#include "kernels/exponential/slots.h"
#include "kernels/hyperbolic/slots.h"
#include "kernels/index/slots.h"
#include "kernels/matmul/slots.h"
#include "kernels/nn/slots.h"
#include "kernels/optimizer/slots.h"
#include "kernels/random/slots.h"
#include "kernels/reduce/slots.h"
#include "kernels/trigonometric/slots.h"

#include "kernels/simd/processor.h"

/* A slot is NULL where the dtype has no kernel of its own. */
typedef struct {
    tn_dtype dtype;
    arithmetic_kernels arithmetic;
    cast_kernels cast;
    clip_kernels clip;
    compare_kernels compare;
    complex_kernels complex_parts;
    copy_kernels copy;
    exponential_kernels exponential;
    hyperbolic_kernels hyperbolic;
    index_kernels index;
    matmul_kernels matmul;
    nn_kernels nn;
    optimizer_kernels optimizer;
    random_kernels random;
    reduce_kernels reduce;
    trigonometric_kernels trigonometric;
} kernel_set;

/* Whether the ISA was compiled in and the processor runs it. */
bool kernels_available(isa wanted);

/* Switches to an available ISA. No kernel may be running. */
void kernels_activate(isa wanted);

extern const kernel_set *active_kernels;
extern isa active_isa;

static inline const kernel_set *kernels_for(tn_dtype dtype) { return &active_kernels[dtype]; }

#endif
