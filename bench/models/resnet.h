/* ResNet-18, from the folder of timm/resnet18.a1_in1k. Each batch norm is folded into its
 * convolution, as for deployment. */
#ifndef BENCH_MODELS_RESNET_H
#define BENCH_MODELS_RESNET_H

#include "examples/support/models/layers.h"

enum { RESNET_BLOCKS = 8 };

typedef struct {
    layer first, second;
    layer shortcut; /* only in the blocks that halve the image */
} resnet_block;

typedef struct {
    layer stem, classifier;
    resnet_block blocks[RESNET_BLOCKS];
} resnet;

/* Into the open scope. */
bool resnet_load(resnet *m, const char *folder);

/* From images [batch, height, width, 3] to logits [batch, 1000]. */
tn_tensor *resnet_logits(const resnet *m, tn_tensor *images);

#endif
