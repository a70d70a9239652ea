/* A band-pass filter as an audio callback would run it. Each block of samples completes a frame,
 * whose spectrum is multiplied by the gains; the frames are then added up where they overlap. The
 * callback takes all its memory from a reserve, so it never allocates, locks or calls the system.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include <tenon.h>

#include "support/options.h"

enum { OVERLAP = 4, LARGEST_BLOCK = 16384, TEST_SECONDS = 4 };

static int rate = 48000, block = 512, low = 300, high = 3400, reserve_kib = 8192;

typedef struct {
    tn_tensor *window, *gains;
    tn_tensor *heard; /* the latest frame of input */
    tn_tensor *sums;  /* of the frames so far, from the next block of output on */
    tn_reserve *reserve;
} filter;

/* Everything that may be slow happens here, before the sound starts. */
static filter open_filter(void) {
    const int64_t frame = OVERLAP * block;
    tn_tensor *hertz = tn_rfft_frequencies(TN_F32, frame, 1.0 / rate);
    tn_tensor *passes =
        tn_logical_and(tn_greater_equal(hertz, tn_num(low)), tn_less_equal(hertz, tn_num(high)));
    /* A frame is windowed twice, and the squares of four overlapping Hann windows add up to 1.5. */
    return (filter){.window = tn_window(TN_F32, frame, TN_WINDOW_HANN, TN_PERIODIC),
                    .gains = tn_divide(tn_cast(passes, TN_C64), tn_num(1.5)),
                    .heard = tn_zeros(TN_F32, TN_SHAPE(frame)),
                    .sums = tn_zeros(TN_F32, TN_SHAPE(frame)),
                    .reserve = tn_reserve_create((size_t)reserve_kib << 10)};
}

/* `frame` without its first block, and with `next` at its end. */
static tn_tensor *advanced(tn_tensor *frame, tn_tensor *next) {
    return tn_concat((tn_tensor *[]){tn_slice(frame, 0, block, INT64_MAX, 1), next}, 2, 0);
}

/* The callback. It filters a block in place, and its output lags by OVERLAP - 1 blocks. */
static tn_status process(const filter *f, float *samples) {
    if (tn_real_time_begin(f->reserve) != TN_OK) return tn_error_code();
    const tn_scope scope = tn_scope_begin();
    tn_tensor *buffer = tn_wrap(TN_F32, TN_SHAPE(block), NULL, samples, NULL, NULL);
    tn_tensor *heard = advanced(f->heard, buffer);
    tn_tensor *spectrum = tn_rfft(tn_multiply(heard, f->window), TN_AXES(0));
    tn_tensor *frame = tn_irfft(tn_multiply(spectrum, f->gains), TN_AXES(0), OVERLAP * block);
    tn_tensor *sums = tn_add(f->sums, tn_multiply(frame, f->window));
    tn_assign(buffer, tn_slice(sums, 0, 0, block, 1));
    tn_assign(f->sums, advanced(sums, tn_zeros_like(buffer)));
    tn_assign(f->heard, heard);
    tn_scope_end(scope);
    tn_real_time_end();
    return tn_error_code();
}

static float samples[LARGEST_BLOCK];

static const char *filter_stream(const filter *f) {
    for (size_t bytes = 0; (bytes = fread(samples, 1, sizeof(float) * block, stdin)) > 0;) {
        const size_t count = bytes / sizeof(float);
        if (bytes % sizeof(float)) return "the input ends within a sample; it must be raw f32";
        for (size_t i = count; i < (size_t)block; i++) samples[i] = 0;
        if (process(f, samples) != TN_OK) return tn_error_message();
        if (fwrite(samples, sizeof(float), count, stdout) < count || fflush(stdout) != 0)
            return "cannot write the output";
    }
    return ferror(stdin) ? "cannot read the input" : NULL;
}

static double tone(double hertz, long sample) {
    return sin(6.283185307179586 * hertz * (double)sample / rate);
}

/* A 1 kHz tone under mains hum and a whistle. Its first half is left for the filter to settle. */
static const char *filter_test_signal(const filter *f) {
    const long length = (long)TEST_SECONDS * rate, lag = (long)(OVERLAP - 1) * block;
    double signal = 0, noise_before = 0, noise_after = 0;
    for (long start = 0; start < length + 2 * lag; start += block) {
        for (long i = start; i < start + block; i++)
            samples[i - start] = (float)(0.1 * tone(1000, i) + 0.4 * (tone(50, i) + tone(7000, i)));
        if (process(f, samples) != TN_OK) return tn_error_message();
        for (long i = start - lag; i < start - lag + block; i++) {
            if (i < length / 2) continue;
            signal += pow(0.1 * tone(1000, i), 2);
            noise_before += pow(0.4 * (tone(50, i) + tone(7000, i)), 2);
            noise_after += pow(samples[i - start + lag] - 0.1 * tone(1000, i), 2);
        }
    }
    printf("%.1f ms of lag, and %zu KiB of the reserve used\n", 1000.0 * (double)lag / rate,
           (tn_reserve_peak_bytes(f->reserve) + 1023) >> 10);
    printf("signal to noise: %.0f dB before, %.0f dB after\n", 10 * log10(signal / noise_before),
           10 * log10(signal / noise_after));
    return NULL;
}

int main(int argc, char **argv) {
    bool is_pipe = false;
    const option options[] = {
        {"--pipe", NULL, "filter raw mono f32 from standard input to output", .flag = &is_pipe},
        {"--rate", "HZ", "samples a second", .number = &rate, .low = 16000, .high = 384000},
        {"--block", "N", "samples in a callback", .number = &block, .low = 1,
         .high = LARGEST_BLOCK},
        {"--low", "HZ", "the lowest frequency to pass", .number = &low, .low = 0, .high = 192000},
        {"--high", "HZ", "the highest", .number = &high, .low = 0, .high = 192000},
        {"--reserve", "KIB", "the callback's memory", .number = &reserve_kib, .low = 1,
         .high = 1 << 20},
        {0}};
    options_parse(argc, argv, "spectral_filter",
                  "Filters a test signal, or a stream, a block at a time in real-time mode.",
                  options);

    const tn_scope scope = tn_scope_begin();
    const filter f = open_filter();
    const char *failure = low > high        ? "--low is above --high"
                          : tn_error_code() ? tn_error_message()
                          : is_pipe         ? filter_stream(&f)
                                            : filter_test_signal(&f);
    if (failure) fprintf(stderr, "spectral_filter: %s\n", failure);
    tn_reserve_free(f.reserve);
    tn_scope_end(scope);
    return failure ? EXIT_FAILURE : EXIT_SUCCESS;
}
