#ifndef TENON_HISTOGRAM_H
#define TENON_HISTOGRAM_H

#endif
