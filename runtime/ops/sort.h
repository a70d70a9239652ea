#ifndef RUNTIME_OPS_SORT_H
#define RUNTIME_OPS_SORT_H

#endif
