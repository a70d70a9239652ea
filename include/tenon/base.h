/* What every public header needs: the version, linkage and the tensor handle. */
#ifndef TENON_BASE_H
#define TENON_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TN_VERSION "0.2.0"

#ifdef __cplusplus
#define TN_BEGIN_API _Pragma("GCC visibility push(default)") extern "C" {
#define TN_END_API                                                                                 \
    }                                                                                              \
    _Pragma("GCC visibility pop")
#else
#define TN_BEGIN_API _Pragma("GCC visibility push(default)")
#define TN_END_API _Pragma("GCC visibility pop")
#endif

TN_BEGIN_API

/* A handle on a tensor. Functions borrow the handles they are given and return new ones, which
 * belong to the innermost open scope (scope.h). They return NULL on failure (error.h). */
typedef struct tn_tensor tn_tensor;

/* The TN_VERSION of the library that is running. */
const char *tn_version(void);

TN_END_API

#endif
