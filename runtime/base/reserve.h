/* The memory of a thread in real time. Nothing here locks, allocates or calls the system. */
#ifndef RUNTIME_BASE_RESERVE_H
#define RUNTIME_BASE_RESERVE_H

#include "runtime/base/memory.h"

/* As memory_allocate, for the thread that is using the reserve. */
void *reserve_take(tn_reserve *reserve, size_t bytes, const char *function);

/* Any thread may give a piece back, at any time. */
void reserve_give_back(thread_state *thread, memory_block *piece);

#endif
