#ifndef TENON_ROUNDING_H
#define TENON_ROUNDING_H

#endif
