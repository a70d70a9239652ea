/* The work that the host tests do: a small network, and a product of the size that OpenBLAS takes.
 * Nothing here asserts, as Check's own lock would hide races from ThreadSanitizer. */
#ifndef TEST_HOST_MODEL_H
#define TEST_HOST_MODEL_H

#include "tenon.h"

enum { MODEL_PARAMETERS = 6, BLAS_SIDE = 1536 };

typedef struct {
    tn_tensor *images, *labels, *parameters[MODEL_PARAMETERS];
} Model;

/* Convolution, pooling, attention and a dense layer. A batch of 64 gives 8 threads work. */
Model new_model(int64_t batch);

/* A hash of a contiguous tensor's bits, or 0 for NULL. */
uint64_t hash_of(tn_tensor *x);

/* A hash of the gradients, or 0 after an error. It only reads the model. */
uint64_t hash_of_gradients(const Model *model);

/* A hash of the parameters after that many steps of Adam on copies of them, or 0 after an error. */
uint64_t hash_after_training(const Model *model, int steps);

/* Whether a product of BLAS_SIDE cubed comes out exact. */
bool large_product_is_right(void);

#endif
