/* Optional instructions, which kernels of an ISA use where the processor has them. */
#ifndef KERNELS_SIMD_EXTENSIONS_H
#define KERNELS_SIMD_EXTENSIONS_H

#include "kernels/simd/processor.h"

/* Whether add_byte_dots of bytes.h runs in this ISA: AVX-VNNI, AVX-512 VNNI or Arm's DotProd. */
bool processor_has_byte_dots(isa active);

/* Likewise add_bf16_dots: AVX-512 BF16 or Arm's BF16. */
bool processor_has_bf16_dots(isa active);

#endif
