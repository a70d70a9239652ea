#ifndef RUNTIME_OPS_SCAN_H
#define RUNTIME_OPS_SCAN_H

#endif
