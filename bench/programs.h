/* The workloads that measure overhead and whole training steps. */
#ifndef BENCH_PROGRAMS_H
#define BENCH_PROGRAMS_H

#include "trial.h"

void prepare_tiny_add(trial *t);
void prepare_chain(trial *t);
void prepare_tiny_mlp(trial *t);
void prepare_mlp(trial *t);
void prepare_gnn(trial *t);
void prepare_cnn(trial *t);
void prepare_transformer(trial *t);
void prepare_wide_transformer(trial *t);

#endif
