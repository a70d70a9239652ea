#include "runtime/io/replacement.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/io/permissions.h"

enum { MAX_LINKS = 40 };

/* Moves the folder and name on to `path`, which is relative to the present folder. Like the other
 * functions here that return a bool, it leaves the reason for a failure in errno. */
static bool move_to(replacement *next, const char *path) {
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    char folder_path[PATH_MAX];
    if (strlen(name) > NAME_MAX || strlen(path) + 1 >= PATH_MAX) {
        errno = ENAMETOOLONG;
        return false;
    }
    (void)snprintf(folder_path, sizeof folder_path, "%.*s.", (int)(name - path), path);
    const int folder = openat(next->folder, folder_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0) return false;
    if (next->folder != AT_FDCWD) close(next->folder);
    next->folder = folder;
    memcpy(next->name, name, strlen(name) + 1);
    return true;
}

/* Unlike realpath, this also follows a link to a file that is yet to be made. */
static bool follow_links(replacement *next, const char *path) {
    char target[PATH_MAX];
    for (int links = 0; links <= MAX_LINKS; links++, path = target) {
        if (!move_to(next, path)) return false;
        const ssize_t length = readlinkat(next->folder, next->name, target, sizeof target - 1);
        if (length < 0) return errno == EINVAL || errno == ENOENT;
        target[length] = '\0';
    }
    errno = ELOOP;
    return false;
}

static bool choose_draft_name(replacement *next) {
    uint64_t tag;
    if (getentropy(&tag, sizeof tag)) return false;
    (void)snprintf(next->draft_name, sizeof next->draft_name, ".tenon-%016" PRIx64 ".tmp", tag);
    return true;
}

/* A file without a name vanishes with a process that is killed. Not every file system has those,
 * and naming one later takes /proc. */
static int create_draft(replacement *next, mode_t mode) {
    const int flags = O_WRONLY | O_CLOEXEC;
    if (access("/proc/self/fd", X_OK) == 0) {
        const int nameless = openat(next->folder, ".", flags | O_TMPFILE, mode);
        if (nameless >= 0) return nameless;
    }
    if (!choose_draft_name(next)) return -1;
    return openat(next->folder, next->draft_name, flags | O_CREAT | O_EXCL, mode);
}

static bool name_draft(replacement *next) {
    if (next->draft_name[0]) return true;
    char handle[32];
    (void)snprintf(handle, sizeof handle, "/proc/self/fd/%d", fileno(next->file));
    return choose_draft_name(next) &&
           linkat(AT_FDCWD, handle, next->folder, next->draft_name, AT_SYMLINK_FOLLOW) == 0;
}

tn_status replacement_begin(const place *at, replacement *next) {
    *next = (replacement){.folder = AT_FDCWD};
    if (!follow_links(next, at->path)) return report_errno(at, "create");
    struct stat old;
    const bool exists = fstatat(next->folder, next->name, &old, 0) == 0;
    if (exists && !S_ISREG(old.st_mode)) return report(at, TN_ERROR_IO, "not a regular file");
    if (exists && faccessat(next->folder, next->name, W_OK, AT_EACCESS))
        return report_errno(at, "replace");

    const int draft = create_draft(next, exists ? S_IRUSR | S_IWUSR : DEFFILEMODE);
    if (draft >= 0 && (!exists || inherit_permissions(draft, at->path, &old)))
        next->file = fdopen(draft, "w");
    if (next->file) return TN_OK;
    const tn_status status = report_errno(at, "create");
    if (draft >= 0) close(draft);
    return status;
}

tn_status replacement_commit(const place *at, replacement *next) {
    if (fflush(next->file) || fsync(fileno(next->file))) return report_errno(at, "write");
    if (!name_draft(next) || renameat(next->folder, next->draft_name, next->folder, next->name))
        return report_errno(at, "replace");
    next->draft_name[0] = '\0';
    /* EINVAL: this file system does not sync folders. */
    if (fsync(next->folder) && errno != EINVAL)
        return report_errno(at, "sync the folder, though the file was replaced");
    return TN_OK;
}

void replacement_end(replacement *next) {
    if (next->file) (void)fclose(next->file);
    if (next->draft_name[0]) unlinkat(next->folder, next->draft_name, 0);
    if (next->folder != AT_FDCWD) close(next->folder);
}
