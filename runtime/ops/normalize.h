/* Internal primitives of the normalize family. */
#ifndef RUNTIME_OPS_NORMALIZE_H
#define RUNTIME_OPS_NORMALIZE_H

#include "runtime/dims.h"

#endif
