#ifndef TENON_SEQUENCE_H
#define TENON_SEQUENCE_H

#endif
