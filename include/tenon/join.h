#ifndef TENON_JOIN_H
#define TENON_JOIN_H

#endif
