/* Data-parallel training on MPI: mpirun -n 2 data_parallel
 *
 * Every process starts from the same seed, so all hold the same weights and draw the same batches.
 * Each differentiates its own share of a batch, and all add up their gradients. That sum is the
 * whole batch's gradient, so the number of processes changes nothing but the rounding. */
#include <stdio.h>
#include <stdlib.h>

#include <mpi.h>
#include <tenon.h>

#include "support/dataset.h"
#include "support/options.h"

enum { HIDDEN = 128, BATCH = 256, REPORT_EVERY = 10, SEED = 1 };
enum { W1, B1, W2, B2, PARAMS };
static const double learning_rate = 0.02, momentum = 0.9;

static int rank, processes;

/* The others may be waiting for this process, so a failure has to end them all. */
static void abort_all(tn_status code, const char *message, void *user) {
    (void)user;
    fprintf(stderr, "data_parallel: process %d: %s\n", rank, message);
    MPI_Abort(MPI_COMM_WORLD, (int)code);
}

/* MPI reads and writes the tensor's own memory. */
static tn_tensor *sum_over_processes(tn_tensor *x) {
    tn_tensor *sum = tn_is_contiguous(x) ? x : tn_copy(x);
    MPI_Allreduce(MPI_IN_PLACE, tn_mutable_data(sum), (int)tn_elements_of(sum), MPI_FLOAT, MPI_SUM,
                  MPI_COMM_WORLD);
    return sum;
}

/* GELU is smooth. At a ReLU's corner, a difference in rounding could change the gradient. */
static tn_tensor *forward(tn_tensor *params[PARAMS], tn_tensor *images) {
    tn_tensor *hidden = tn_gelu(tn_linear(dataset_standardize(images), params[W1], params[B1]));
    return tn_linear(hidden, params[W2], params[B2]);
}

/* Returns the whole batch's loss. */
static double train_step(tn_tensor *params[PARAMS], tn_optimizer *sgd, dataset train, tn_rng *rng) {
    tn_scope scope = tn_scope_begin();
    tn_tensor *batch = tn_random_uniform(rng, TN_F64, TN_SHAPE(BATCH), 0, (double)train.count);
    tn_tensor *share = tn_cast(tn_slice(batch, 0, rank, BATCH, processes), TN_I64);
    tn_tensor *weight = tn_num((double)tn_elements_of(share) / BATCH); /* shares may be uneven */

    tn_tape *tape = tn_tape_begin(params, PARAMS);
    tn_tensor *logits = forward(params, tn_gather(train.images, share, 0));
    tn_tensor *mean_loss = tn_cross_entropy(logits, tn_gather(train.labels, share, 0));
    tn_tensor *loss = tn_multiply(mean_loss, weight), *grads[PARAMS];
    tn_gradients(tape, loss, grads, PARAMS);
    for (int i = 0; i < PARAMS; i++) grads[i] = sum_over_processes(grads[i]);
    tn_optimizer_step(sgd, grads, PARAMS);

    double whole_loss = tn_item(sum_over_processes(loss));
    tn_scope_end(scope);
    return whole_loss;
}

static void train_network(dataset train, int steps) {
    tn_rng rng = tn_rng_from_seed(SEED);
    tn_tensor *params[PARAMS];
    params[W1] = tn_he_normal(&rng, TN_F32, TN_SHAPE(PIXELS, HIDDEN));
    params[B1] = tn_zeros(TN_F32, TN_SHAPE(HIDDEN));
    params[W2] = tn_glorot_normal(&rng, TN_F32, TN_SHAPE(HIDDEN, CLASSES));
    params[B2] = tn_zeros(TN_F32, TN_SHAPE(CLASSES));
    tn_optimizer *sgd = tn_sgd(params, PARAMS, learning_rate);
    tn_optimizer_set(sgd, TN_MOMENTUM, momentum);

    if (rank == 0) printf("processes %d, batch %d\n", processes, BATCH);
    for (int step = 1; step <= steps; step++) {
        double loss = train_step(params, sgd, train, &rng);
        if (rank == 0 && (step % REPORT_EVERY == 0 || step == steps))
            printf("step %3d  loss %.7f\n", step, loss);
    }
    tn_optimizer_free(sgd);
}

int main(int argc, char **argv) {
    int steps = 200;
    const char *directory = DATASET_DIRECTORY;
    const option options[] = {{"--steps", "N", "batches to train on", .number = &steps, 1, 1000000},
                              {"--data", "DIR", "holds the IDX files", .text = &directory},
                              {0}};
    options_parse(argc, argv, "data_parallel",
                  "Trains a small network on Fashion-MNIST, in the processes that mpirun starts.",
                  options);

    int granted; /* Tenon has threads, but only this one calls MPI */
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &granted);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &processes);
    tn_set_error_callback(abort_all, NULL);
    if (processes > BATCH)
        tn_set_error(TN_ERROR_ARGUMENT, "%d processes cannot share %d images", processes, BATCH);

    tn_scope scope = tn_scope_begin();
    dataset train;
    if (!dataset_load(directory, "train", &train)) MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    train_network(train, steps);
    tn_scope_end(scope);
    MPI_Finalize();
    return EXIT_SUCCESS;
}
