#include "autodiff/rule.h"

const rule sample_rule = NO_GRADIENT;
