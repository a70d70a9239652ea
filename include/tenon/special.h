#ifndef TENON_SPECIAL_H
#define TENON_SPECIAL_H

#endif
