/* The memory of a thread in real time. Nothing here locks, allocates or calls the system. */
#ifndef RUNTIME_BASE_RESERVE_H
#define RUNTIME_BASE_RESERVE_H

#include "runtime/base/memory.h"

/* As memory_allocate, for a thread in real time. */
void *reserve_take(thread_state *thread, size_t bytes, const char *function);

/* Any thread may give a piece back, at any time. */
void reserve_give_back(thread_state *thread, memory_block *piece);

#endif
