#include "runtime/io/permissions.h"

#include <errno.h>
#include <linux/limits.h>
#include <stdlib.h>
#include <sys/xattr.h>
#include <unistd.h>

#define POSIX_ACL "system.posix_acl_access"

static bool is_absent(int error) { return error == ENODATA || error == ENOTSUP; }

/* Copies an extended attribute, if the old file has it. */
static bool copy_attribute(int draft, const char *path, const char *name, bool *was_there) {
    char *value = malloc(XATTR_SIZE_MAX);
    if (!value) return false;
    const ssize_t bytes = getxattr(path, name, value, XATTR_SIZE_MAX);
    *was_there = bytes >= 0;
    const bool done =
        *was_there ? fsetxattr(draft, name, value, (size_t)bytes, 0) == 0 : is_absent(errno);
    const int reason = errno;
    free(value);
    errno = reason;
    return done;
}

/* Under another group, the members of the old one become "others", and some others become members.
 * So both classes get what both had; under an ACL, which may shut anyone out, nothing. */
static mode_t mode_for_another_group(mode_t mode, bool had_acl) {
    const mode_t shared = had_acl ? 0 : mode >> 3 & mode & S_IRWXO;
    return (mode & S_IRWXU) | shared << 3 | shared;
}

/* With an ACL, the mode's group bits are only its mask, and mean more without it. */
bool inherit_permissions(int draft, const char *path, const struct stat *old) {
    /* Only root may give a file away, and some file systems have neither owners nor modes. */
    const bool has_group =
        fchown(draft, old->st_uid, old->st_gid) == 0 || fchown(draft, (uid_t)-1, old->st_gid) == 0;
    bool had_acl, had_nfs_acl;
    /* A new file starts with its folder's default ACL. */
    if (fremovexattr(draft, POSIX_ACL) && !is_absent(errno) && errno != EPERM) return false;
    if (!copy_attribute(draft, path, POSIX_ACL, &had_acl)) return false;
    const mode_t mode = old->st_mode & ACCESSPERMS;
    if (fchmod(draft, has_group ? mode : mode_for_another_group(mode, had_acl)) && errno != EPERM &&
        errno != ENOTSUP)
        return false;
    /* This kind comes last, since a change of mode may discard it. */
    return !has_group || copy_attribute(draft, path, "system.nfs4_acl", &had_nfs_acl);
}
