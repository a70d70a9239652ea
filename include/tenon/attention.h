/* Attention, for decimal dtypes. */
#ifndef TENON_ATTENTION_H
#define TENON_ATTENTION_H

#include "base.h"

TN_BEGIN_API

TN_END_API

#endif
