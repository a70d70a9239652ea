/* The header of a .npy file: a magic string, a version, a length, and a Python literal such as
 * {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }. */
#ifndef RUNTIME_IO_NPY_HEADER_H
#define RUNTIME_IO_NPY_HEADER_H

#include "runtime/io/array.h"

/* Room for the header of any tensor: 12 dims have at most 19 digits each. */
enum { NPY_HEADER_CAPACITY = 384 };

bool npy_holds(tn_dtype dtype);

/* Leaves `from` at the data, and checks that all of it is there. */
tn_status read_npy_header(source *from, array *described);

/* Returns the length, a multiple of 64. */
size_t format_npy_header(tn_tensor *x, char header[NPY_HEADER_CAPACITY]);

#endif
