/* This program's own malloc and pthread_create, which every library in it gets, and which can fail.
 */
#ifndef TEST_HOST_STARVATION_H
#define TEST_HOST_STARVATION_H

#include "process.h"

/* Runs `attempt` in a scope with the first malloc failing, then the second, and so on until it
 * meets no failure; each fails once, and then for good. `attempt` returns whether it succeeded, and
 * a failure must be TN_ERROR_MEMORY. `verify` follows with memory to spare. No block or file may
 * stay open. Returns the number of allocations in an undisturbed run. */
int fail_each_malloc(Job *attempt, void (*verify)(bool succeeded, void *context), void *context);

/* How often this thread has called malloc, free and their kin. */
int allocator_calls(void);

/* Lets only that many more threads start. */
void allow_threads(int count);

#endif
