#ifndef TENON_DIVISION_H
#define TENON_DIVISION_H

#endif
