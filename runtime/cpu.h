#ifndef RUNTIME_CPU_H
#define RUNTIME_CPU_H

/* Chooses the first ISA. */
void cpu_start(void);

#endif
