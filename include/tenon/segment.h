#ifndef TENON_SEGMENT_H
#define TENON_SEGMENT_H

#endif
