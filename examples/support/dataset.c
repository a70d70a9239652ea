/* An IDX file is a magic number, one size for each axis, and the bytes in row-major order. The
 * numbers are 32-bit big-endian, and the magic number of unsigned bytes is 0x800 + rank. */
#include "dataset.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

enum { MAGIC_OF_BYTES = 0x800, PATH_BYTES = 4096 };

typedef struct {
    char path[PATH_BYTES];
    gzFile stream; /* zlib reads plain files too */
    uint32_t count;
    uint8_t *bytes;
} idx_file;

static bool __attribute__((format(printf, 2, 3))) refuse(const char *path, const char *cause, ...) {
    va_list arguments;
    va_start(arguments, cause);
    fprintf(stderr, "%s: ", path);
    vfprintf(stderr, cause, arguments);
    va_end(arguments);
    fputs("\nTo get the data, run `make setup`, which installs dataset-fashion-mnist on Debian and"
          "\nUbuntu. Or download the four files from github.com/zalandoresearch/fashion-mnist and"
          "\npass their directory with --data.\n",
          stderr);
    return false;
}

static bool open_file(idx_file *file, const char *directory, const char *split, const char *kind) {
    int length = snprintf(file->path, PATH_BYTES, "%s/%s-%s-ubyte", directory, split, kind);
    if (length < 0 || (size_t)length + sizeof ".gz" > PATH_BYTES)
        return refuse(directory, "cannot open: %s", strerror(ENAMETOOLONG));
    if (access(file->path, F_OK) != 0) memcpy(file->path + length, ".gz", sizeof ".gz");
    file->stream = gzopen(file->path, "rb");
    return file->stream || refuse(file->path, "cannot open: %s", strerror(errno));
}

/* Reads exactly `size` bytes. For the `last` ones it asks for one more, which `buffer` must hold:
 * that takes zlib through the checksum, and shows whether the file ends here. */
static bool read_bytes(idx_file *file, uint8_t *buffer, size_t size, bool last) {
    size_t got = gzfread(buffer, 1, size + last, file->stream);
    int status;
    gzerror(file->stream, &status);
    if (status == Z_ERRNO) return refuse(file->path, "cannot read: %s", strerror(errno));
    if (status == Z_MEM_ERROR) return refuse(file->path, "out of memory");
    if (status == Z_DATA_ERROR)
        return refuse(file->path, "corrupt: the compressed data or its checksum is wrong");
    if (status != Z_OK || got < size) return refuse(file->path, "truncated: the file ends early");
    if (got > size) return refuse(file->path, "corrupt: more data than its header declares");
    return true;
}

static bool read_number(idx_file *file, uint32_t *number) {
    uint8_t bytes[4];
    if (!read_bytes(file, bytes, sizeof bytes, false)) return false;
    *number = 0;
    for (size_t i = 0; i < sizeof bytes; i++) *number = *number << 8 | bytes[i];
    return true;
}

/* Reads a list of labels (rank 1) or of images (rank 3). */
static bool read_contents(idx_file *file, uint32_t rank) {
    uint32_t magic;
    if (!read_number(file, &magic)) return false;
    if (magic != MAGIC_OF_BYTES + rank)
        return refuse(file->path, "wrong magic number 0x%08" PRIx32 ", expected 0x%08" PRIx32,
                      magic, MAGIC_OF_BYTES + rank);
    if (!read_number(file, &file->count)) return false;
    if (file->count < 1 || file->count > MAX_EXAMPLES)
        return refuse(file->path, "declares %" PRIu32 " examples, expected 1 to %d", file->count,
                      MAX_EXAMPLES);

    size_t size = file->count;
    for (uint32_t axis = 1; axis < rank; axis++) {
        uint32_t side;
        if (!read_number(file, &side)) return false;
        if (side != IMAGE_SIDE)
            return refuse(file->path, "declares an image side of %" PRIu32 ", expected %d", side,
                          IMAGE_SIDE);
        size *= side;
    }
    file->bytes = malloc(size + 1);
    if (!file->bytes) return refuse(file->path, "out of memory for %zu bytes", size);
    return read_bytes(file, file->bytes, size, true);
}

static bool check_labels(const idx_file *labels, const idx_file *images) {
    if (labels->count != images->count)
        return refuse(labels->path, "%" PRIu32 " labels for the %" PRIu32 " images of %s",
                      labels->count, images->count, images->path);
    for (uint32_t i = 0; i < labels->count; i++)
        if (labels->bytes[i] >= CLASSES)
            return refuse(labels->path, "example %" PRIu32 " has label %d, expected 0 to %d", i,
                          labels->bytes[i], CLASSES - 1);
    return true;
}

static bool make_tensors(const idx_file *images, const idx_file *labels, dataset *data) {
    data->count = images->count;
    data->images = tn_from_data(TN_U8, TN_SHAPE(data->count, PIXELS), images->bytes);
    tn_tensor *label_bytes = tn_from_data(TN_U8, TN_SHAPE(data->count), labels->bytes);
    data->labels = tn_cast(label_bytes, TN_I32);
    tn_release(label_bytes);
    if (data->images && data->labels) return true;
    fprintf(stderr, "%s: %s\n", images->path, tn_error_message());
    return false;
}

static void close_file(idx_file *file) {
    if (file->stream) gzclose(file->stream);
    free(file->bytes);
}

bool dataset_load(const char *directory, const char *split, dataset *data) {
    idx_file images = {0}, labels = {0};
    bool loaded = open_file(&images, directory, split, "images-idx3") &&
                  open_file(&labels, directory, split, "labels-idx1") &&
                  read_contents(&images, 3) && read_contents(&labels, 1) &&
                  check_labels(&labels, &images) && make_tensors(&images, &labels, data);
    close_file(&images);
    close_file(&labels);
    return loaded;
}

tn_tensor *dataset_standardize(tn_tensor *images) {
    const double mean = 73, deviation = 90; /* of the pixels, which run from 0 to 255 */
    return tn_multiply(tn_subtract(tn_cast(images, TN_F32), tn_num(mean)), tn_num(1 / deviation));
}

double dataset_accuracy(tn_tensor *logits, tn_tensor *labels) {
    tn_tensor *correct = tn_equal(tn_argmax(logits, 1, TN_I32), labels);
    return tn_item(tn_mean(tn_cast(correct, TN_F64), TN_ALL_AXES, 0));
}
