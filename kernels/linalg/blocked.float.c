#include "kernels/linalg/blocked.h"
