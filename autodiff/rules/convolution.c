/* <g, conv2d(x, w)> is linear in each of g, x and w. The three primitives are its derivatives, so
 * the rules of each are the other two. */
#include "autodiff/rule.h"

static tn_convolution geometry_of(const backward *b) {
    return ((const convolution_attributes *)b->attributes)->geometry;
}

static tn_tensor *in_x(const backward *b, tn_tensor *g, tn_tensor *w) {
    return conv2d_image_gradient(g, w, geometry_of(b), operand_shape(b, 0));
}
static tn_tensor *in_w(const backward *b, tn_tensor *x, tn_tensor *g) {
    return conv2d_weights_gradient(x, g, geometry_of(b), operand_shape(b, 1));
}
static tn_tensor *in_g(const backward *b, tn_tensor *x, tn_tensor *w) {
    return convolve(x, w, geometry_of(b));
}

static tn_tensor *forward_x(const backward *b) { return in_x(b, b->gradient, b->y); }
static tn_tensor *packed_x(const backward *b) {
    return in_x(b, b->gradient, tn_cast(tn_to_dense(b->y), tn_dtype_of(b->gradient)));
}
static tn_tensor *forward_w(const backward *b) { return in_w(b, b->x, b->gradient); }

const rule conv2d_rule = {{{forward_x, READS_Y}, {forward_w, READS_X}, {pass_through, 0}}};
const rule packed_conv2d_rule = {{{packed_x, READS_Y}, {NULL, 0}, {pass_through, 0}}};
const rule convolve_rule = {{{forward_x, READS_Y}, {forward_w, READS_X}}};

static tn_tensor *image_gradient_g(const backward *b) { return in_g(b, b->gradient, b->y); }
static tn_tensor *image_gradient_w(const backward *b) { return in_w(b, b->gradient, b->x); }

const rule conv2d_image_gradient_rule = {
    {{image_gradient_g, READS_Y}, {image_gradient_w, READS_X}}};
const rule conv_transpose2d_rule = {
    {{image_gradient_g, READS_Y}, {image_gradient_w, READS_X}, {pass_through, 0}}};

static tn_tensor *weights_gradient_x(const backward *b) { return in_x(b, b->y, b->gradient); }
static tn_tensor *weights_gradient_g(const backward *b) { return in_g(b, b->x, b->gradient); }

const rule conv2d_weights_gradient_rule = {
    {{weights_gradient_x, READS_Y}, {weights_gradient_g, READS_X}}};
