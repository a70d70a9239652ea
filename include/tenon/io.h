/* Files: .npy, .npz and .safetensors. The extension, in any letter case, picks the format. These
 * functions are in libtenon_io (pkg-config: tenon-io).
 *
 * TN_ERROR_IO means that the system refused, and TN_ERROR_FORMAT that a file is truncated, damaged
 * or past a limit. A NULL bundle, like a NULL tensor, fails the call and keeps the pending error.
 *
 * Names, keys and values are UTF-8. In those of safetensors, the bytes C0 80 stand for U+0000.
 */
#ifndef TENON_IO_H
#define TENON_IO_H

#include "error.h"
#include "optimizer.h"
#include "random.h"

TN_BEGIN_API

/* An open file of named tensors. No scope owns it, and any number of threads may read it. The
 * strings that it gives out are valid until it is freed. */
typedef struct tn_bundle tn_bundle;

/* Opens a file and checks its index, but reads no tensor yet. A .npy file has one entry, named like
 * the file without its folder and extension. A .json file is the index of a sharded Hugging Face
 * checkpoint, such as model.safetensors.index.json, and opens all its shards as one bundle. */
tn_bundle *tn_bundle_load(const char *path);

/* The entries' names, in the file's order. An index past the count is TN_ERROR_RANGE. */
size_t tn_bundle_count(const tn_bundle *bundle);
const char *tn_bundle_name(const tn_bundle *bundle, size_t index);

/* A tensor that owns its elements: row-major, or packed if it was saved so. A name that is absent
 * is TN_ERROR_ARGUMENT, a type that Tenon lacks TN_ERROR_DTYPE, and a rank past TN_MAX_RANK
 * TN_ERROR_SHAPE; the other entries stay readable. If the file has since been rewritten in place,
 * this gives the tensor that it held when it was opened, or TN_ERROR_FORMAT. */
tn_tensor *tn_bundle_get(const tn_bundle *bundle, const char *name);

/* The same, but a large safetensors entry is memory-mapped: it is read as it is touched, and
 * processes share its pages. Writing to the tensor changes neither the file nor another tensor.
 *
 * While it lives, its file may be removed or replaced, as tn_save does, but must not be rewritten
 * in place, as `cp` does. That may change its values, or raise SIGBUS. */
tn_tensor *tn_bundle_map(const tn_bundle *bundle, const char *name);

/* The keys of the metadata of a safetensors file or an index, but for Tenon's own, which start with
 * "tenon.". The other formats have none. An index past the count is TN_ERROR_RANGE. */
size_t tn_bundle_metadata_count(const tn_bundle *bundle);
const char *tn_bundle_metadata_key(const tn_bundle *bundle, size_t index);

/* The value of one of those keys. For any other key it is NULL, without an error. */
const char *tn_bundle_metadata(const tn_bundle *bundle, const char *key);

/* NULL is allowed. */
void tn_bundle_free(tn_bundle *bundle);

/* Writes packed tensors, and dense ones of any strides, under distinct UTF-8 names. A .npy file
 * takes exactly one, and drops its name. A dtype that the format cannot hold is TN_ERROR_DTYPE:
 * bf16 and quantized ones, and packed tensors, in .npy and .npz, and c128 in .safetensors.
 *
 * The file is replaced atomically: after a failure, a kill or a power cut, it is the old one or the
 * new one, whole. It keeps its permissions and ACL, and symbolic links are followed. */
tn_status tn_save(const char *path, const char *const *names, tn_tensor *const *tensors,
                  size_t count);

/* tn_save with pairs of UTF-8 strings, which only .safetensors can hold. Keys are distinct, and do
 * not start with "tenon.". */
tn_status tn_save_with_metadata(const char *path, const char *const *names,
                                tn_tensor *const *tensors, size_t count, const char *const *keys,
                                const char *const *values, size_t metadata_count);

/* What a training run needs in order to resume. Any count may be 0. Whatever else the run depends
 * on, such as a batch norm's statistics or the order of the data, goes among the tensors. */
typedef struct {
    const char *const *names; /* distinct; none starts with "tenon." */
    tn_tensor *const *tensors;
    size_t count;
    tn_optimizer *const *optimizers; /* each of whose parameters lies within one tensor */
    size_t optimizer_count;
    tn_rng *rngs;
    size_t rng_count;
    int64_t step;                            /* the caller's own count */
    const char *const *keys, *const *values; /* only saved: tn_bundle_metadata reads them */
    size_t metadata_count;
    /* Room for later versions. It must be zeros, as an initializer leaves it. */
    void *reserved[4];
} tn_checkpoint;

/* Writes all of it to a .safetensors file, atomically as tn_save does, with checksums. The tensors
 * keep their names. docs/files.md has the layout, which every later release will open. */
tn_status tn_checkpoint_save(const char *path, const tn_checkpoint *checkpoint);

/* Overwrites the tensors, the optimizers' state and settings, the streams and the step. On the same
 * ISA and release, the run then goes on bit for bit as the saved one did. With no optimizers or no
 * streams, the saved ones are skipped; with neither, any file of the right tensors will do, and one
 * that is no checkpoint gives step 0.
 *
 * It is all or nothing, so it holds all that it reads until the end. Other names, counts or kinds
 * of optimizer than the file's are TN_ERROR_ARGUMENT, as are a tensor that tn_assign would refuse,
 * and tensors that share memory and have different values in the file. Other shapes are
 * TN_ERROR_SHAPE, other dtypes or quantized ranges TN_ERROR_DTYPE, and damage is TN_ERROR_FORMAT.
 */
tn_status tn_checkpoint_restore(const char *path, tn_checkpoint *checkpoint);

/* All zeros is what tn_checkpoint_restore does. */
typedef struct {
    bool skip_extra; /* the file may have entries that are not among the names */
    bool
        convert_floats; /* among f16, bf16, f32 and f64; a value that overflows is TN_ERROR_RANGE */
    void *reserved[4];
} tn_restore_options;

tn_status tn_checkpoint_restore_with(const char *path, tn_checkpoint *checkpoint,
                                     tn_restore_options options);

TN_END_API

#endif
