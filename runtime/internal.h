/* The one runtime header that autodiff includes: observers, tensor identities and references,
 * memory, errors, and the internal primitives that rules call. */
#ifndef RUNTIME_INTERNAL_H
#define RUNTIME_INTERNAL_H

#include "runtime/base/sort_items.h"
#include "runtime/core/observer.h"
#include "runtime/core/overlap.h"
#include "runtime/engines/map.h"
#include "runtime/fusion/fusion.h"
#include "runtime/ops/primitives.h"

#endif
