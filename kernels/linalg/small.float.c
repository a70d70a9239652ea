#include "kernels/linalg/small.h"
