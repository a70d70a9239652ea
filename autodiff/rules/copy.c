#include "autodiff/rule.h"

const rule copy_rule = {{{pass_through, 0}}};
