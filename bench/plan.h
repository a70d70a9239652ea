/* The requests that a command line stands for. */
#ifndef BENCH_PLAN_H
#define BENCH_PLAN_H

#include "options.h"

/* Calls `visit` for each request that passes the filter, in order. */
void for_each_request(const options *o, void (*visit)(const request *r, void *context),
                      void *context);

#endif
