#ifndef TENON_SORT_H
#define TENON_SORT_H

#endif
