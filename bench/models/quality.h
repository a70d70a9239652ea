/* What quantizing costs a model of the Llama family. */
#ifndef BENCH_MODELS_QUALITY_H
#define BENCH_MODELS_QUALITY_H

/* For 8 and 4 bits, prints the size of the weights, and the mean KL divergence of the predictions
 * from those of the exact weights over 256 tokens of a text. Sets an error if either is above
 * SmolLM2's figure in llama.cpp. */
void report_quality(const char *folder, const char *text_path);

#endif
