#ifndef RUNTIME_OPS_JOIN_H
#define RUNTIME_OPS_JOIN_H

#endif
