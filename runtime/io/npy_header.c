#include "runtime/io/npy_header.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAGIC "\x93NUMPY"
enum { MAGIC_BYTES = sizeof MAGIC - 1, MAX_LITERAL_BYTES = 1 << 20, DATA_ALIGNMENT = 64 };

static const char *const type_codes[TN_C128 + 1] = {
    [TN_BOOL] = "b1", [TN_I8] = "i1",  [TN_I16] = "i2", [TN_I32] = "i4",  [TN_I64] = "i8",
    [TN_U8] = "u1",   [TN_U16] = "u2", [TN_U32] = "u4", [TN_U64] = "u8",  [TN_F16] = "f2",
    [TN_F32] = "f4",  [TN_F64] = "f8", [TN_C64] = "c8", [TN_C128] = "c16"};

bool npy_holds(tn_dtype dtype) { return dtype <= TN_C128 && type_codes[dtype]; }

/* The parser's functions advance `*next` through text that ends with a NUL. Each takes leading
 * space, and returns whether it found what it is named after. */
typedef struct {
    const char *start;
    size_t length;
} span;

static bool spells(span text, const char *word) {
    return text.length == strlen(word) && memcmp(text.start, word, text.length) == 0;
}

static void skip_space(const char **next) { *next += strspn(*next, " \t\r\n"); }

static bool take(const char **next, const char *token) {
    skip_space(next);
    if (strncmp(*next, token, strlen(token)) != 0) return false;
    *next += strlen(token);
    return true;
}

static bool take_string(const char **next, span *inside) {
    take(next, "u"); /* Python 2's Unicode strings */
    if (!take(next, "'") && !take(next, "\"")) return false;
    const char quote = (*next)[-1], *start = *next;
    for (; **next != quote; ++*next) {
        if (**next == '\\') ++*next;
        if (!**next) return false;
    }
    *inside = (span){start, (size_t)((*next)++ - start)};
    return true;
}

/* The fields of a structured type, which are only needed to name it. */
static bool take_list(const char **next, span *whole) {
    if (!take(next, "[")) return false;
    const char *start = *next - 1;
    for (size_t depth = 1; depth;) {
        *next += strcspn(*next, "[]'\"");
        if (take(next, "["))
            depth++;
        else if (take(next, "]"))
            depth--;
        else if (!take_string(next, whole))
            return false;
    }
    *whole = (span){start, (size_t)(*next - start)};
    return true;
}

static bool take_dim(const char **next, int64_t *dim) {
    skip_space(next);
    const char *start = *next;
    for (*dim = 0; **next >= '0' && **next <= '9'; ++*next)
        if (__builtin_mul_overflow(*dim, 10, dim) ||
            __builtin_add_overflow(*dim, **next - '0', dim))
            return false;
    if (*next == start) return false;
    if (**next == 'L') ++*next; /* Python 2's long integers */
    return true;
}

static bool take_shape(const char **next, array *described) {
    if (!take(next, "(")) return false;
    while (!take(next, ")")) {
        int64_t dim;
        if (!take_dim(next, &dim)) return false;
        array_add_dim(described, dim);
        /* To Python, (2) is no tuple. */
        if (!take(next, ",")) return described->shape.rank > 1 && take(next, ")");
    }
    return true;
}

typedef struct {
    span type;
    const char *order, *shape; /* where those values start */
} literal_fields;

static bool take_field(const char **next, literal_fields *fields) {
    span key;
    if (!take_string(next, &key) || !take(next, ":")) return false;
    skip_space(next);
    if (spells(key, "descr") && !fields->type.start)
        return **next == '[' ? take_list(next, &fields->type) : take_string(next, &fields->type);
    if (spells(key, "fortran_order") && !fields->order) {
        fields->order = *next;
        return take(next, "True") || take(next, "False");
    }
    if (spells(key, "shape") && !fields->shape) {
        fields->shape = *next;
        return take_shape(next, &(array){0});
    }
    return false;
}

static bool take_dictionary(const char **next, literal_fields *fields) {
    if (!take(next, "{")) return false;
    while (!take(next, "}")) {
        if (!take_field(next, fields)) return false;
        if (!take(next, ",")) return take(next, "}");
    }
    return true;
}

static const char *kind_name(char kind) {
    switch (kind) {
    case '[': return "structured";
    case 'O': return "pickled objects";
    case 'S':
    case 'U': return "strings";
    case 'V': return "raw bytes";
    case 'M': return "datetime";
    case 'm': return "timedelta";
    case 'g':
    case 'G':
    case 'f':
    case 'c': return "extended precision";
    default: return "unknown";
    }
}

/* What else numpy.dtype takes for each, with the sizes that C's types have on 64-bit Linux. */
static const char *const other_spellings[TN_C128 + 1] = {
    [TN_BOOL] = "? bool bool_ bool8",
    [TN_I8] = "b int8 byte",
    [TN_I16] = "h int16 short",
    [TN_I32] = "i int32 intc",
    [TN_I64] = "l q p n int64 int int_ intp int0 long longlong",
    [TN_U8] = "B uint8 ubyte",
    [TN_U16] = "H uint16 ushort",
    [TN_U32] = "I uint32 uintc",
    [TN_U64] = "L Q P N uint64 uint uintp uint0 ulong ulonglong",
    [TN_F16] = "e float16 half",
    [TN_F32] = "f float32 single",
    [TN_F64] = "d float64 float float_ double",
    [TN_C64] = "F complex64 csingle singlecomplex",
    [TN_C128] = "D complex128 complex complex_ cdouble cfloat"};

static bool is_among(span text, const char *words) {
    for (size_t length; (length = strcspn(words, " ")); words += length, skip_space(&words))
        if (length == text.length && memcmp(words, text.start, length) == 0) return true;
    return false;
}

static array array_of_type(span type) {
    const size_t order_length = strspn(type.start, "<>|=") ? 1 : 0;
    const span code = {type.start + order_length, type.length - order_length};
    tn_dtype dtype = TN_NO_DTYPE;
    for (tn_dtype known = TN_BOOL; known <= TN_C128; known++)
        if (npy_holds(known) &&
            (spells(code, type_codes[known]) || is_among(code, other_spellings[known])))
            dtype = known;
    array described = array_of(dtype);
    described.big_endian = *type.start == '>';
    (void)snprintf(described.type_name, sizeof described.type_name, "%.*s (%s)",
                   type.length < 56 ? (int)type.length : 56, type.start, kind_name(*code.start));
    return described;
}

static tn_status parse_literal(const place *at, const char *text, size_t length, array *described) {
    literal_fields fields = {0};
    const char *next = text;
    const bool is_dictionary = take_dictionary(&next, &fields);
    skip_space(&next);
    if (!is_dictionary || next != text + length)
        return report(at, TN_ERROR_FORMAT, "the header is damaged at its byte %td", next - text);
    if (!fields.type.start || !fields.order || !fields.shape)
        return report(at, TN_ERROR_FORMAT,
                      "the header lacks one of descr, fortran_order and shape");
    *described = array_of_type(fields.type);
    described->column_major = *fields.order == 'T';
    take_shape(&fields.shape, described); /* again, now that the element size is known */
    return TN_OK;
}

static tn_status read_literal_length(source *from, uint32_t *length) {
    uint8_t start[MAGIC_BYTES + 2];
    tn_status status = source_read(from, start, sizeof start, "the magic string");
    if (status) return status;
    if (memcmp(start, MAGIC, MAGIC_BYTES) != 0)
        return report(from->at, TN_ERROR_FORMAT, "no .npy array: the magic string is missing");
    const int major = start[MAGIC_BYTES], minor = start[MAGIC_BYTES + 1];
    if (major < 1 || major > 3 || minor != 0)
        return report(from->at, TN_ERROR_FORMAT, "version %d.%d is none of 1.0, 2.0 and 3.0", major,
                      minor);
    status = source_read(from, length, major == 1 ? 2 : 4, "the header's length");
    if (status || *length <= MAX_LITERAL_BYTES) return status;
    return report(from->at, TN_ERROR_FORMAT,
                  "a header of %" PRIu32 " bytes is past the limit of %d", *length,
                  MAX_LITERAL_BYTES);
}

tn_status read_npy_header(source *from, array *described) {
    uint32_t length = 0;
    tn_status status = read_literal_length(from, &length);
    if (status) return status;
    char *text = calloc(length + 1, 1);
    if (!text) return report_no_memory(from->at);
    status = source_read(from, text, length, "the header");
    if (!status) status = parse_literal(from->at, text, length, described);
    free(text);
    uint64_t bytes = 0;
    if (!status) status = array_bytes(from->at, described, &bytes);
    return status ? status : source_require(from, bytes, "the data");
}

size_t format_npy_header(tn_tensor *x, char header[NPY_HEADER_CAPACITY]) {
    enum { LITERAL_START = MAGIC_BYTES + 4 };
    const tn_dtype dtype = tn_dtype_of(x);
    const tn_shape shape = tn_shape_of(x);
    char *next = header + LITERAL_START, *end = header + NPY_HEADER_CAPACITY;
    next +=
        snprintf(next, (size_t)(end - next), "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                 tn_dtype_size(dtype) == 1 ? '|' : '<', type_codes[dtype]);
    for (int64_t i = 0; i < shape.rank; i++)
        next += snprintf(next, (size_t)(end - next), "%s%" PRId64, i ? ", " : "", shape.dims[i]);
    next += snprintf(next, (size_t)(end - next), "%s), }", shape.rank == 1 ? "," : "");
    while ((next + 1 - header) % DATA_ALIGNMENT) *next++ = ' ';
    *next++ = '\n';

    const uint16_t length = (uint16_t)(next - header - LITERAL_START);
    static const char version_1[MAGIC_BYTES + 3] = MAGIC "\1";
    memcpy(header, version_1, MAGIC_BYTES + 2);
    memcpy(header + MAGIC_BYTES + 2, &length, sizeof length);
    return (size_t)(next - header);
}
