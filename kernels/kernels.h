/* The kernels' one header. Each family has a table of slots by dtype, filled for the ISA in use. A
 * slot is NULL where the dtype has no kernel of its own. */
#ifndef KERNELS_KERNELS_H
#define KERNELS_KERNELS_H

#include "kernels/activation/slots.h"
#include "kernels/arithmetic/slots.h"
#include "kernels/attention/slots.h"
#include "kernels/cast/slots.h"
#include "kernels/clip/slots.h"
#include "kernels/compare/slots.h"
#include "kernels/complex/slots.h"
#include "kernels/convolution/slots.h"
#include "kernels/copy/fetch_list.h"
#include "kernels/copy/slots.h"
#include "kernels/division/slots.h"
#include "kernels/exponential/slots.h"
#include "kernels/fft/slots.h"
#include "kernels/floating/slots.h"
#include "kernels/fusion/slots.h"
#include "kernels/histogram/slots.h"
#include "kernels/hyperbolic/slots.h"
#include "kernels/index/slots.h"
#include "kernels/linalg/slots.h"
#include "kernels/logic/slots.h"
#include "kernels/loss/slots.h"
#include "kernels/matmul/slots.h"
#include "kernels/matrix/slots.h"
#include "kernels/normalize/slots.h"
#include "kernels/optimizer/slots.h"
#include "kernels/pack/slots.h"
#include "kernels/pooling/slots.h"
#include "kernels/probe/slots.h"
#include "kernels/quantize/slots.h"
#include "kernels/random/slots.h"
#include "kernels/recurrent/slots.h"
#include "kernels/reduce/slots.h"
#include "kernels/resize/slots.h"
#include "kernels/rotary/slots.h"
#include "kernels/rounding/slots.h"
#include "kernels/sample/slots.h"
#include "kernels/scan/slots.h"
#include "kernels/search/slots.h"
#include "kernels/segment/slots.h"
#include "kernels/sequence/slots.h"
#include "kernels/sort/slots.h"
#include "kernels/sparse/slots.h"
#include "kernels/special/slots.h"
#include "kernels/statistics/slots.h"
#include "kernels/trigonometric/slots.h"

#include "kernels/simd/processor.h"

/* Whether the ISA was compiled in and the processor runs it. */
bool kernels_available(isa wanted);

/* Switches to an available ISA. No kernel may be running. */
void kernels_activate(isa wanted);

extern isa active_isa;

#endif
