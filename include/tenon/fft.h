/* Discrete Fourier transforms, of any length n in O(n log n), over any axes. Signals are f32, f64,
 * c64 or c128, and spectra have the complex dtype of that precision. Frequency k is the sum of
 * x[j] exp(-2 pi i j k / n); an inverse has the other sign, and divides by n. The error of a line,
 * in the 2-norm, is a few eps times the norm of its result. An infinity or NaN may make all of its
 * line NaN, and no other. An axis that is transformed has 1 to 2^40 points. */
#ifndef TENON_FFT_H
#define TENON_FFT_H

#include "dims.h"
#include "dtype.h"

TN_BEGIN_API

/* For complex tensors. */
tn_tensor *tn_fft(tn_tensor *x, tn_axes axes);
tn_tensor *tn_ifft(tn_tensor *x, tn_axes axes);

/* For real tensors. Along the last of `axes`, n samples give the frequencies 0 to n / 2, since the
 * others are their conjugates. */
tn_tensor *tn_rfft(tn_tensor *x, tn_axes axes);

/* Its inverse, with `length` samples along the last of `axes`. That axis is first cut, or padded
 * with zeros, to length / 2 + 1 frequencies. TN_UNKNOWN means the even length that needs neither.
 * Imaginary parts that no real signal would have are ignored. */
tn_tensor *tn_irfft(tn_tensor *x, tn_axes axes, int64_t length);

/* The real spectrum of a signal with Hermitian symmetry, from its first half; and back. The
 * shapes are those of tn_irfft and tn_rfft. */
tn_tensor *tn_hfft(tn_tensor *x, tn_axes axes, int64_t length);
tn_tensor *tn_ihfft(tn_tensor *x, tn_axes axes);

typedef enum {
    TN_SIGNAL_COMPLEX = 0,  /* tn_fft and tn_ifft */
    TN_SIGNAL_REAL = 1,     /* tn_rfft and tn_irfft */
    TN_SIGNAL_HERMITIAN = 2 /* tn_hfft and tn_ihfft */
} tn_signal_kind;

/* Which direction divides by n: NumPy's norm "backward", "ortho" and "forward". */
typedef enum {
    TN_FFT_SCALE_INVERSE = 0,
    TN_FFT_SCALE_ORTHONORMAL = 1, /* both, by its square root */
    TN_FFT_SCALE_FORWARD = 2
} tn_fft_scaling;

typedef struct {
    tn_signal_kind signal;
    bool inverse;
    tn_fft_scaling scaling;
    /* The length n along each of `axes`, in their order, for which the input is cut or padded with
     * zeros. 0 leaves the input as it is. */
    int64_t lengths[TN_MAX_RANK];
    /* Room for later versions. It must be zeros, as an initializer leaves it. */
    void *reserved[4];
} tn_fft_options;

/* Any of the transforms above. */
tn_tensor *tn_fft_with(tn_tensor *x, tn_axes axes, tn_fft_options options);

/* The frequencies that tn_fft and tn_rfft give for `length` samples that lie `spacing` apart, in
 * cycles per unit of `spacing`, which is finite and not 0. The dtype is a floating-point one. */
tn_tensor *tn_fft_frequencies(tn_dtype dtype, int64_t length, double spacing);
tn_tensor *tn_rfft_frequencies(tn_dtype dtype, int64_t length, double spacing);

/* Rolls `axes` so that frequency 0 is in the middle, and back. They take any dtype. */
tn_tensor *tn_fft_shift(tn_tensor *x, tn_axes axes);
tn_tensor *tn_ifft_shift(tn_tensor *x, tn_axes axes);

typedef enum {
    TN_WINDOW_HANN = 0,
    TN_WINDOW_HAMMING = 1,
    TN_WINDOW_BLACKMAN = 2,
    TN_WINDOW_BARTLETT = 3
} tn_window_kind;

enum { TN_PERIODIC = 8192 };

/* Windows of `length` floats, 0 or more. A symmetric one, as NumPy's are, suits the design of
 * filters. With the flag TN_PERIODIC it suits spectra: it is the next longer one without its last
 * element. Kaiser's `beta` is from 0 to 700. */
tn_tensor *tn_window(tn_dtype dtype, int64_t length, tn_window_kind kind, unsigned flags);
tn_tensor *tn_kaiser_window(tn_dtype dtype, int64_t length, double beta, unsigned flags);

/* The short-time transform of real signals [..., samples], as [..., frames, n / 2 + 1], for a
 * vector `window` of n elements. Frame f is centred on sample f hop, and the signal is 0 past its
 * ends; there are 1 + (samples - n % 2) / hop frames. For frames that lie wholly within the signal,
 * take tn_rfft of tn_unfold times the window. */
tn_tensor *tn_stft(tn_tensor *x, tn_tensor *window, int64_t hop);

/* The signals [..., samples] whose tn_stft is nearest to `spectra`, by least squares.
 * TN_ERROR_RANGE if the windows leave one of those samples without weight. */
tn_tensor *tn_istft(tn_tensor *spectra, tn_tensor *window, int64_t hop, int64_t samples);

TN_END_API

#endif
