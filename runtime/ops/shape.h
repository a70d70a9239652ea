/* Argument checks that the algebra of shapes and their protos share. */
#ifndef RUNTIME_OPS_SHAPE_H
#define RUNTIME_OPS_SHAPE_H

#include "tenon/shape.h"

/* Fails `function` if the shape is malformed. Unknown dimensions and an unknown rank pass. */
tn_status check_partial_shape(const char *function, const tn_shape *shape);

/* Fails `function` if the place for its result is NULL. */
tn_status check_shape_output(const char *function, const void *output);

#endif
