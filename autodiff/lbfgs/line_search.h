/* Finding how far to go along a direction. */
#ifndef AUTODIFF_LBFGS_LINE_SEARCH_H
#define AUTODIFF_LBFGS_LINE_SEARCH_H

#include "autodiff/lbfgs/objective.h"

/* Looks along start + t direction, from t = 1, for a point that meets the strong Wolfe conditions,
 * with at most `budget` evaluations. Failing that, it gives the lowest point with a sufficient
 * decrease. If there is none either, or the direction is not downhill, `found` stays empty. */
tn_status search_line(objective *f, const point *start, tn_tensor *direction, int64_t budget,
                      point *found);

#endif
