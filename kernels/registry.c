/* Fills the slots from the files compiled for an ISA. */
#include "kernels/registry.h"

#include "kernels/kernels.h"
#include "kernels/tuning.h"

activation_kernels activation_slots[DTYPE_COUNT];
arithmetic_kernels arithmetic_slots[DTYPE_COUNT];
attention_kernels attention_slots[DTYPE_COUNT];
cast_kernels cast_slots[DTYPE_COUNT];
clip_kernels clip_slots[DTYPE_COUNT];
compare_kernels compare_slots[DTYPE_COUNT];
complex_kernels complex_slots[DTYPE_COUNT];
convolution_kernels convolution_slots[DTYPE_COUNT];
copy_kernels copy_slots[DTYPE_COUNT];
division_kernels division_slots[DTYPE_COUNT];
exponential_kernels exponential_slots[DTYPE_COUNT];
fft_kernels fft_slots[DTYPE_COUNT];
floating_kernels floating_slots[DTYPE_COUNT];
fusion_kernels fusion_slots[DTYPE_COUNT];
histogram_kernels histogram_slots[DTYPE_COUNT];
hyperbolic_kernels hyperbolic_slots[DTYPE_COUNT];
index_kernels index_slots[DTYPE_COUNT];
linalg_kernels linalg_slots[DTYPE_COUNT];
logic_kernels logic_slots[DTYPE_COUNT];
loss_kernels loss_slots[DTYPE_COUNT];
matmul_kernels matmul_slots[DTYPE_COUNT];
matrix_kernels matrix_slots[DTYPE_COUNT];
normalize_kernels normalize_slots[DTYPE_COUNT];
optimizer_kernels optimizer_slots[DTYPE_COUNT];
pooling_kernels pooling_slots[DTYPE_COUNT];
probe_kernels probe_slots[DTYPE_COUNT];
quantize_kernels quantize_slots[DTYPE_COUNT];
random_kernels random_slots[DTYPE_COUNT];
recurrent_kernels recurrent_slots[DTYPE_COUNT];
reduce_kernels reduce_slots[DTYPE_COUNT];
resize_kernels resize_slots[DTYPE_COUNT];
rotary_kernels rotary_slots[DTYPE_COUNT];
rounding_kernels rounding_slots[DTYPE_COUNT];
sample_kernels sample_slots[DTYPE_COUNT];
scan_kernels scan_slots[DTYPE_COUNT];
search_kernels search_slots[DTYPE_COUNT];
segment_kernels segment_slots[DTYPE_COUNT];
sequence_kernels sequence_slots[DTYPE_COUNT];
sort_kernels sort_slots[DTYPE_COUNT];
sparse_kernels sparse_slots[DTYPE_COUNT];
special_kernels special_slots[DTYPE_COUNT];
statistics_kernels statistics_slots[DTYPE_COUNT];
trigonometric_kernels trigonometric_slots[DTYPE_COUNT];
weight_traits weight_formats[WEIGHT_FORMATS];

isa active_isa;

extern const kernel_file first_file[] __asm__("__start_kernel_files");
extern const kernel_file last_file[] __asm__("__stop_kernel_files");

bool kernels_available(isa wanted) {
    if (!processor_runs(wanted)) return false;
    for (const kernel_file *file = first_file; file < last_file; file++)
        if (file->target == wanted) return true;
    return false;
}

void kernels_activate(isa wanted) {
    for (const kernel_file *file = first_file; file < last_file; file++) {
        if (file->target != wanted) continue;
        for (tn_dtype dtype = 0; dtype < DTYPE_COUNT; dtype++)
            if (dtype_in(dtype, file->served)) file->provide(dtype);
    }
    index_steps();
    active_isa = wanted;
    tuning_reset();
}
