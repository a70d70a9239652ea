/* .npz: a zip archive of .npy files. */
#ifndef RUNTIME_IO_NPZ_H
#define RUNTIME_IO_NPZ_H

#include <zip.h>

#include "runtime/io/format.h"

tn_status write_npz(const place *at, FILE *file, const contents *saved);

/* Reports libzip's error as "cannot <action>". One that is not the system's has the code
 * `otherwise`. libzip often misnames a failed allocation, so errno is cleared before it is called.
 */
tn_status report_zip(const place *at, const char *action, zip_error_t *error, tn_status otherwise);

#endif
