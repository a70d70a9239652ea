#ifndef TENON_QUANTIZE_H
#define TENON_QUANTIZE_H

#endif
