/* Where blocks come from, unless the host has set an allocator. */
#ifndef RUNTIME_BASE_SYSTEM_ALLOCATOR_H
#define RUNTIME_BASE_SYSTEM_ALLOCATOR_H

#include "tenon.h"

extern const tn_allocator system_allocator;

#endif
