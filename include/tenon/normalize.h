/* Normalizing layers, for decimal dtypes. */
#ifndef TENON_NORMALIZE_H
#define TENON_NORMALIZE_H

#include "base.h"

TN_BEGIN_API

TN_END_API

#endif
