/* Passing a file's permissions on to the one that replaces it. */
#ifndef RUNTIME_IO_PERMISSIONS_H
#define RUNTIME_IO_PERMISSIONS_H

#include <stdbool.h>
#include <sys/stat.h>

/* Gives the open file `draft` the owner, group, mode and ACL of the `old` one at `path`. Where the
 * process may not, nobody gains access. A failure leaves the reason in errno. */
bool inherit_permissions(int draft, const char *path, const struct stat *old);

#endif
