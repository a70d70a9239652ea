/* Fourier transforms. A *panel* holds several lines of one length, one to a lane: each of its
 * points is a vector of real parts and a vector of imaginary parts. All else is interleaved complex
 * numbers, or reals. With w = exp(-2 pi i / n), X[k] is the sum of x[j] w^(jk). */
#ifndef KERNELS_FFT_SLOTS_H
#define KERNELS_FFT_SLOTS_H

#include "kernels/signatures.h"

enum { FFT_LARGEST_RADIX = 127, FFT_MOST_PASSES = 40 };

/* The in-place transform of a panel, by decimation in frequency. */
typedef struct {
    size_t length;
    size_t count;
    uint8_t radices[FFT_MOST_PASSES]; /* 2, 4, 8 or odd primes, whose product is the length */
    const void *roots;                /* w^j for j below the length */
    const uint32_t *places; /* of each frequency after the last pass, and then the length */
} fft_passes;

/* The lines of one panel. */
typedef struct {
    const fft_passes *passes;
    void *out; /* may equal `in` */
    const void *in;
    size_t count;                    /* of lines: from 1 to the number of lanes */
    ptrdiff_t out_stride, in_stride; /* between rows, in reals */
    bool inverse;
    double scale;
    void *panel;            /* with room for one more point */
    const void *untangling; /* the table of `untangle` */
} fft_lines;

typedef void fft_lines_kernel(const fft_lines *job);

/* One line of length h c, seen as a matrix of height h with c columns. The first step transforms
 * its columns, multiplies element (k, j) by w^(jk), and transposes. The second transforms the
 * columns of that. Each call does one panel of columns. */
typedef struct {
    const fft_passes *first, *second; /* of lengths h and c */
    const void *lane_twiddles;        /* [h][lanes]: w^(k lane) */
    const void *panel_twiddles;       /* [panels][h]: w^(k lanes panel) */
    void *out;                        /* may equal `in` */
    const void *in;
    void *transposed; /* the second step's panels, end to end */
    bool inverse;
    double scale;
} fft_split;

/* Elements `first` to `end` of a pass along one line. */
typedef struct {
    void *out;
    const void *in, *table;
    size_t first, end;
    size_t length; /* of the input; results past it are zeros */
    bool inverse;  /* conjugates the table */
    double scale;
} fft_sweep;

typedef void fft_sweep_kernel(const fft_sweep *run);

typedef struct {
    size_t lanes;
    fft_lines_kernel *complex_rows, *complex_columns;
    /* Real signals of twice the passes' length, whose forward transform comes out doubled; and of
     * that length itself. */
    fft_lines_kernel *even_real_rows, *odd_real_rows;
    void (*first_step)(const fft_split *job, size_t index, void *panel);
    void (*second_step)(const fft_split *job, size_t index);

    fft_sweep_kernel *multiply;  /* in * table * scale; `out` may equal `in` */
    fft_sweep_kernel *from_real; /* the input is real */
    fft_sweep_kernel *to_real;   /* the real parts */
    fft_sweep_kernel *one_sided; /* a copy whose element 0 is real, and is multiplied by `scale` */
    /* Turns the transform of 2 `length` reals, taken as `length` complex numbers, into twice their
     * own transform, times `scale`; or back. Element i is the pair of frequencies i + 1 and
     * `length` - i - 1, and its entry in the table is -i w^(i + 1). */
    fft_sweep_kernel *untangle;
} fft_kernels;

extern fft_kernels fft_slots[DTYPE_COUNT];

#endif
