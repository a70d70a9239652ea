/* The one header that a test file includes. docs/testing.md shows how to use it. */
#ifndef TEST_HARNESS_H
#define TEST_HARNESS_H

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "array.h"
#include "expect.h"
#include "record.h"
#include "suite.h"

#endif
