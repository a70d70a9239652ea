/* Makes instructions of the accumulator machine (slots.h) from the vector function that an op's
 * kernel hands to `map`, so that its arithmetic is written once. Only floats have instructions. */
#ifndef KERNELS_FUSION_MACHINE_H
#define KERNELS_FUSION_MACHINE_H

#include "kernels/fusion/slots.h"
#include "kernels/loops/map.h"
#include "kernels/simd/opaque.h"

#if LANE_IS_FLOAT

enum {
    CHUNK = CHUNK_VECTORS * LANES,
    CHUNK_BYTES = CHUNK * sizeof(lane),
    HALF = CHUNK_VECTORS / 2
};

/* `offset` is the chunk's place in its row, and `end` the row's length, in bytes. */
#define STEP_PARAMETERS                                                                            \
    const instruction *at, char *const *slots, size_t offset, size_t end, vec a0, vec a1, vec a2,  \
        vec a3, vec a4, vec a5, vec a6, vec a7
#define STEP_ARGUMENTS(at, a)                                                                      \
    at, slots, offset, end, (a)[0], (a)[1], (a)[2], (a)[3], (a)[4], (a)[5], (a)[6], (a)[7]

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

typedef struct {
    const lane *at[2];
} chunk_operands;

INLINE chunk_operands find_operands(const instruction *at, char *const *slots, size_t offset,
                                    int arity, int form) {
    chunk_operands found = {{NULL, NULL}};
    UNROLLED for (int i = 0; i < 2; i++) {
        if (i + 1 < arity)
            found.at[i] = address_of(at->operands[i], slots, form >> i & 1 ? 0 : offset);
    }
    return found;
}
#define OPERANDS(arity, form) find_operands(at, slots, offset, arity, form)

INLINE void load_if_asked(vec *a, const instruction *at, char *const *slots, size_t offset) {
    if (!RARELY(at->load.slot >= 0)) return;
    const lane *from = address_of(at->load, slots, offset);
    UNROLLED for (size_t j = 0; j < CHUNK_VECTORS; j++) a[j] = load(from + j * LANES);
}

INLINE void store_chunk(lane *to, const vec *a) {
    UNROLLED for (size_t j = 0; j < CHUNK_VECTORS; j++) store(to + j * LANES, a[j]);
}

/* Returns whether the program ends here. */
INLINE bool store_if_asked(const vec *a, const instruction *at, char *const *slots, size_t offset) {
    if (!RARELY(at->store.slot >= 0)) return false;
    store_chunk(address_of(at->store, slots, offset), a);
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

/* The arguments for vector j of a chunk. */
INLINE operands step_arguments(const vec *a, chunk_operands other, size_t j, int arity, int form) {
    const int held = form >> 2;
    vec in[3] = {a[j], a[j], a[j]};
    UNROLLED for (int i = 0; i < 2; i++) {
        if (i + 1 >= arity) continue;
        in[i + (i >= held)] = form >> i & 1 ? splat(*other.at[i]) : load(other.at[i] + j * LANES);
    }
    return (operands){.x = in[0], .y = in[1], .z = in[2]};
}

/* In two halves: with all eight vectors under way, a compiler runs out of registers. */
INLINE void apply_to_chunk(vec *a, chunk_operands other, int arity, int form, map_fn *function) {
    UNROLLED for (size_t first = 0; first < CHUNK_VECTORS; first += HALF) {
        UNROLLED for (size_t j = first; j < first + HALF; j++) a[j] =
            function(step_arguments(a, other, j, arity, form));
        UNROLLED for (size_t j = first; j < first + HALF; j++) a[j] = opaque(a[j]);
    }
}

INLINE bool has_rare_lane(const vec *a, chunk_operands other, int arity, test_fn *is_rare) {
    mask rare = {0};
    UNROLLED for (size_t j = 0; j < CHUNK_VECTORS; j++) rare |=
        is_rare(step_arguments(a, other, j, arity, 0));
    return any(rare);
}

/* The whole kernel on one chunk, for its careful path. */
INLINE void call_on_chunk(vec *a, chunk_operands other, map_kernel *kernel) {
    vec copy[CHUNK_VECTORS];
    memcpy(copy, a, sizeof copy);
    kernel(&(map_run){.out = copy, .in = {copy, other.at[0]}, .count = CHUNK});
    memcpy(a, copy, sizeof copy);
}

/* Each list of forms calls X(name, function, arity, held, scalars) for every form in it. */
/* clang-format off */
#define FIRST_FORM(X, name, function, arity) X(name, function, arity, 0, 0)
#define BINARY_FORMS(X, name, function, arity)                                                     \
    X(name, function, 2, 0, 0) X(name, function, 2, 0, 1)                                          \
    X(name, function, 2, 1, 0) X(name, function, 2, 1, 1)
#define COMPOUND_FORMS(X, name, function, arity)                                                   \
    X(name, function, 3, 0, 0) X(name, function, 3, 0, 1)                                          \
    X(name, function, 3, 0, 2) X(name, function, 3, 0, 3)                                          \
    X(name, function, 3, 2, 0) X(name, function, 3, 2, 2)
#define TERNARY_FORMS(X, name, function, arity)                                                    \
    COMPOUND_FORMS(X, name, function, 3) X(name, function, 3, 1, 0)
/* clang-format on */

#define DEFINE_FORM(name, function, arity, held, scalars)                                          \
    STEP(name##_step_##held##scalars, apply_to_chunk(a, OPERANDS(arity, STEP_FORM(held, scalars)), \
                                                     arity, STEP_FORM(held, scalars), function))
#define NAME_FORM(name, function, arity, held, scalars)                                            \
    [STEP_FORM(held, scalars)] = (step_code *)name##_step_##held##scalars,
#define NAME_SWAPPED_FORM(name, function, arity, held, scalars)                                    \
    [STEP_FORM(1 - (held), scalars)] = (step_code *)name##_step_##held##scalars,

#define LIST_STEPS(kernel, ...)                                                                    \
    static const kernel_steps kernel##_steps LISTED_IN("kernel_steps") = {kernel, {__VA_ARGS__}}

#define FUSE_IN(FORMS, kernel, arity, function)                                                    \
    FORMS(DEFINE_FORM, kernel, function, arity)                                                    \
    LIST_STEPS(kernel, FORMS(NAME_FORM, kernel, function, arity))

/* For a kernel that is map(run, arity, function). */
#define FUSE(kernel, arity, function) FUSE_IN(FIRST_FORM, kernel, arity, function)

/* The same for an op so cheap that moving a chunk to suit it would show. */
#define FUSE_CHEAP(kernel, function) FUSE_IN(BINARY_FORMS, kernel, 2, function)
#define FUSE_TERNARY(kernel, function) FUSE_IN(TERNARY_FORMS, kernel, 3, function)

/* For a kernel that is map_test(run, arity, test). Its steps give flags. */
#define FUSE_TEST_IN(FORMS, kernel, arity, test)                                                   \
    INLINE vec kernel##_flags(operands in) { return zero_unless(test(in), splat(1)); }             \
    FUSE_IN(FORMS, kernel, arity, kernel##_flags)
#define FUSE_TEST(kernel, test) FUSE_TEST_IN(FIRST_FORM, kernel, 1, test)
#define FUSE_COMPARISON(kernel, test) FUSE_TEST_IN(BINARY_FORMS, kernel, 2, test)

/* For one that is the comparison `other` with its operands swapped. */
#define FUSE_SWAPPED(kernel, other) LIST_STEPS(kernel, BINARY_FORMS(NAME_SWAPPED_FORM, other, , 2))

/* For a kernel that is map_guarded(run, arity, fast, is_rare, ...). */
#define FUSE_GUARDED(kernel, arity, fast, is_rare)                                                 \
    __attribute__((noinline))                                                                      \
    STEP(kernel##_rare, call_on_chunk(a, OPERANDS(arity, 0), kernel)) static void kernel##_step(   \
        STEP_PARAMETERS) {                                                                         \
        vec a[CHUNK_VECTORS] = {a0, a1, a2, a3, a4, a5, a6, a7};                                   \
        load_if_asked(a, at, slots, offset);                                                       \
        const bool is_careful = has_rare_lane(a, OPERANDS(arity, 0), arity, is_rare);              \
        step_fn *next = kernel##_rare;                                                             \
        if (!RARELY(is_careful)) {                                                                 \
            apply_to_chunk(a, OPERANDS(arity, 0), arity, 0, fast);                                 \
            if (store_if_asked(a, at, slots, offset)) return;                                      \
            next = (step_fn *)(++at)->code;                                                        \
        }                                                                                          \
        JUMP next(STEP_ARGUMENTS(at, a));                                                          \
    }                                                                                              \
    LIST_STEPS(kernel, (step_code *)kernel##_step)

#else

#define FUSE(kernel, ...) struct kernel##_has_no_steps
#define FUSE_CHEAP FUSE
#define FUSE_TERNARY FUSE
#define FUSE_TEST FUSE
#define FUSE_COMPARISON FUSE
#define FUSE_SWAPPED FUSE
#define FUSE_GUARDED FUSE

#endif

#endif
