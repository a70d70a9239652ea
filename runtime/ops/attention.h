/* Internal primitives of the attention family. */
#ifndef RUNTIME_OPS_ATTENTION_H
#define RUNTIME_OPS_ATTENTION_H

#include "runtime/dims.h"

#endif
