/* The rule of magnitude stands beside that of abs. */
#include "autodiff/rule.h"

static tn_tensor *conjugate(const backward *b) { return conjugated(b->gradient); }

const rule conjugate_rule = {{{conjugate, 0}}};
const rule conjugate_real_rule = {{{pass_through, 0}}};

static tn_tensor *real_part(const backward *b) { return tn_real(b->gradient); }
static tn_tensor *imaginary_part(const backward *b) { return tn_imag(b->gradient); }
static tn_tensor *as_real(const backward *b) { return tn_complex(b->gradient, tn_num(0)); }
static tn_tensor *as_imaginary(const backward *b) { return tn_complex(tn_num(0), b->gradient); }

const rule from_parts_rule = {{{real_part, 0}, {imaginary_part, 0}}};
const rule real_rule = {{{as_real, 0}}};
const rule imag_rule = {{{as_imaginary, 0}}};

/* The angle is the imaginary part of log x. */
static tn_tensor *angle_gradient(const backward *b) { return chain_divide(as_imaginary(b), b->x); }

const rule angle_rule = {{{angle_gradient, READS_X}}};
