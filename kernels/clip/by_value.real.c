#include "kernels/clip/slots.h"
#include "kernels/fusion/machine.h"

/* Keeps a NaN in x, but not one in a bound, and does not order zeros. */
INLINE vec clip(operands in) { return greater(in.y, lesser(in.z, in.x)); }

#if LANE_IS_FLOAT

/* The two orders differ only for a NaN or two zeros, and their union is then NaN or -0. */
INLINE vec minimum(vec a, vec b) { return (vec)((uvec)lesser(a, b) | (uvec)lesser(b, a)); }
INLINE vec clip_carefully(operands in) { return -minimum(-minimum(in.x, in.z), -in.y); }

static bool is_ordinary_scalar(const map_run *run, int input) {
    const lane bound = *(const lane *)run->in[input];
    return (run->scalars >> input & 1) && (bound < 0 || bound > 0);
}

static const char *run_clip(const map_run *run) {
    return is_ordinary_scalar(run, 1) && is_ordinary_scalar(run, 2) ? map(run, 3, clip)
                                                                    : map(run, 3, clip_carefully);
}

#else

static const char *run_clip(const map_run *run) { return map(run, 3, clip); }

#endif

FUSE_TERNARY(run_clip, clip_carefully);

PROVIDE_KERNELS(dtype) { clip_slots[dtype].by_value = run_clip; }
