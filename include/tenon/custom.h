#ifndef TENON_CUSTOM_H
#define TENON_CUSTOM_H

#endif
