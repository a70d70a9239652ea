#ifndef TENON_SPARSE_H
#define TENON_SPARSE_H

#endif
