#include "kernels/sort/quicksort.h"
