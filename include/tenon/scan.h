#ifndef TENON_SCAN_H
#define TENON_SCAN_H

#endif
