/* Makes instructions of the accumulator machine (slots.h) from the vector function that an op's
 * kernel hands to `map`, so that its arithmetic is written once. Only floats have instructions. */
#ifndef KERNELS_FUSION_MACHINE_H
#define KERNELS_FUSION_MACHINE_H

#include "kernels/fusion/slots.h"
#include "kernels/loops/map.h"

#if LANE_IS_FLOAT

/* As many as both x86-64 and AArch64 pass in registers. */
enum { CHUNK_VECTORS = 8, CHUNK = CHUNK_VECTORS * LANES };

#define STEP_PARAMETERS                                                                            \
    const instruction *at, char *const *slots, size_t offset, vec a0, vec a1, vec a2, vec a3,      \
        vec a4, vec a5, vec a6, vec a7
#define STEP_ARGUMENTS(at, a)                                                                      \
    at, slots, offset, (a)[0], (a)[1], (a)[2], (a)[3], (a)[4], (a)[5], (a)[6], (a)[7]

typedef void step_fn(STEP_PARAMETERS);

/* An optimising GCC turns these calls into jumps by itself. Programs are short, so the stack holds
 * them where it does not. */
#if __has_attribute(musttail) && defined(__clang__)
#define JUMP __attribute__((musttail)) return
#else
#define JUMP
#endif

INLINE lane *address_of(chunk_place place, char *const *slots, size_t offset) {
    return (lane *)(slots[place.slot] + (offset & (size_t)(ptrdiff_t)place.mask));
}
#define OPERAND address_of(at->operand, slots, offset)

INLINE void load_if_asked(vec *a, const instruction *at, char *const *slots, size_t offset) {
    if (at->load.slot < 0) return;
    const lane *from = address_of(at->load, slots, offset);
    UNROLLED for (size_t j = 0; j < CHUNK_VECTORS; j++) a[j] = load(from + j * LANES);
}

/* Returns whether the program ends here. */
INLINE bool store_if_asked(const vec *a, const instruction *at, char *const *slots, size_t offset) {
    if (at->store.slot < 0) return false;
    lane *to = address_of(at->store, slots, offset);
    if (at->adds) {
        UNROLLED for (size_t j = 0; j < CHUNK_VECTORS; j++)
            store(to + j * LANES, load(to + j * LANES) + a[j]);
    } else {
        UNROLLED for (size_t j = 0; j < CHUNK_VECTORS; j++) store(to + j * LANES, a[j]);
    }
    return at->is_last;
}

/* A step that runs `body` on the accumulator `a`. */
#define STEP(name, body)                                                                           \
    static void name(STEP_PARAMETERS) {                                                            \
        vec a[CHUNK_VECTORS] = {a0, a1, a2, a3, a4, a5, a6, a7};                                   \
        load_if_asked(a, at, slots, offset);                                                       \
        body;                                                                                      \
        if (store_if_asked(a, at, slots, offset)) return;                                          \
        JUMP((step_fn *)at[1].code)(STEP_ARGUMENTS(at + 1, a));                                    \
    }

INLINE operands step_operands(const vec *a, const lane *other, size_t j, int form) {
    const vec y = !other ? a[j] : form & STEP_SCALAR ? splat(*other) : load(other + j * LANES);
    return form & STEP_REVERSED ? (operands){.x = y, .y = a[j]} : (operands){.x = a[j], .y = y};
}

INLINE void apply_to_chunk(vec *a, const lane *other, int arity, int form, map_fn *function) {
    if (arity == 2 && !other) __builtin_unreachable();
    UNROLLED for (size_t j = 0; j < CHUNK_VECTORS; j++) a[j] =
        function(step_operands(a, arity == 2 ? other : NULL, j, form));
}

INLINE bool has_rare_lane(const vec *a, const lane *other, int arity, test_fn *is_rare) {
    if (!is_rare) return false;
    if (arity == 2 && !other) __builtin_unreachable();
    mask rare = {0};
    UNROLLED for (size_t j = 0; j < CHUNK_VECTORS; j++) rare |=
        is_rare(step_operands(a, arity == 2 ? other : NULL, j, 0));
    return any(rare);
}

/* The whole kernel on one chunk, for its careful path. */
INLINE void call_on_chunk(vec *a, const lane *other, map_kernel *kernel) {
    vec copy[CHUNK_VECTORS];
    memcpy(copy, a, sizeof copy);
    kernel(&(map_run){.out = copy, .in = {copy, other}, .count = CHUNK});
    memcpy(a, copy, sizeof copy);
}

#define LIST_STEPS(kernel, ...)                                                                    \
    static const kernel_steps kernel##_steps                                                       \
        __attribute__((used, section("kernel_steps"), aligned(8))) = {kernel, {__VA_ARGS__}}

#define STEP_IN_FORM(name, function, arity, form)                                                  \
    STEP(name, apply_to_chunk(a, OPERAND, arity, form, function))

/* For a kernel that is map(run, arity, function). */
#define FUSE(kernel, arity, function)                                                              \
    STEP_IN_FORM(kernel##_step, function, arity, 0)                                                \
    LIST_STEPS(kernel, (step_code *)kernel##_step)

/* The same for a binary op so cheap that moving a chunk to suit it would show. */
#define FUSE_CHEAP(kernel, function)                                                               \
    STEP_IN_FORM(kernel##_step, function, 2, 0)                                                    \
    STEP_IN_FORM(kernel##_reversed, function, 2, STEP_REVERSED)                                    \
    STEP_IN_FORM(kernel##_scalar, function, 2, STEP_SCALAR)                                        \
    STEP_IN_FORM(kernel##_reversed_scalar, function, 2, STEP_REVERSED | STEP_SCALAR)               \
    LIST_STEPS(kernel, (step_code *)kernel##_step, (step_code *)kernel##_reversed,                 \
               (step_code *)kernel##_scalar, (step_code *)kernel##_reversed_scalar)

/* For a kernel that is map_guarded(run, arity, fast, is_rare, ...). */
#define FUSE_GUARDED(kernel, arity, fast, is_rare)                                                 \
    __attribute__((noinline))                                                                      \
    STEP(kernel##_rare,                                                                            \
         call_on_chunk(a, OPERAND, kernel)) static void kernel##_step(STEP_PARAMETERS) {           \
        vec a[CHUNK_VECTORS] = {a0, a1, a2, a3, a4, a5, a6, a7};                                   \
        load_if_asked(a, at, slots, offset);                                                       \
        const bool is_careful = has_rare_lane(a, OPERAND, arity, is_rare);                         \
        step_fn *next = kernel##_rare;                                                             \
        if (!RARELY(is_careful)) {                                                                 \
            apply_to_chunk(a, OPERAND, arity, 0, fast);                                            \
            if (store_if_asked(a, at, slots, offset)) return;                                      \
            next = (step_fn *)(++at)->code;                                                        \
        }                                                                                          \
        JUMP next(STEP_ARGUMENTS(at, a));                                                          \
    }                                                                                              \
    LIST_STEPS(kernel, (step_code *)kernel##_step)

#else

#define FUSE(kernel, ...) struct kernel##_has_no_steps
#define FUSE_CHEAP FUSE
#define FUSE_GUARDED FUSE

#endif

#endif
