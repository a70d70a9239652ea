#ifndef TENON_LOGIC_H
#define TENON_LOGIC_H

#endif
