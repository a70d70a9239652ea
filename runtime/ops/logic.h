#ifndef RUNTIME_OPS_LOGIC_H
#define RUNTIME_OPS_LOGIC_H

#endif
