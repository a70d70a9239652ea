#ifndef TENON_MATRIX_H
#define TENON_MATRIX_H

#endif
