#ifndef RUNTIME_OPS_INDEX_H
#define RUNTIME_OPS_INDEX_H

#endif
