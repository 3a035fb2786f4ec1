#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool write_piece(int file, ig_bytes piece)
{
    static const char zeroes[4096];
    for (size_t done = 0; done < piece.size;) {
        size_t left = piece.size - done;
        ssize_t written = piece.data
                              ? write(file, (const char *)piece.data + done, left)
                              : write(file, zeroes, left < sizeof zeroes ? left : sizeof zeroes);
        if (written < 0 && errno != EINTR) return false;
        if (written > 0) done += (size_t)written;
    }
    return true;
}

/* Returns 0 or an errno. */
static int write_all(int file, const ig_bytes *pieces, size_t count, bool durable)
{
    int cause = 0;
    for (size_t i = 0; i < count && !cause; i++)
        if (!write_piece(file, pieces[i])) cause = errno;
    if (!cause && durable && fsync(file) != 0) cause = errno;
    return cause;
}

static int close_after(int file, int cause)
{
    return close(file) != 0 && !cause ? errno : cause;
}

static int folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash - path) + 1 : 0;
}

static bool name_temporary(const char *path, char name[PATH_MAX])
{
    static atomic_uint serial;
    errno = ENAMETOOLONG;
    return snprintf(name, PATH_MAX, "%.*s.ingot-%d-%u.tmp", folder_length(path), path,
                    (int)getpid(), atomic_fetch_add(&serial, 1)) < PATH_MAX;
}

int ig_file_open_temporary(const char *path, char name[PATH_MAX])
{
    while (name_temporary(path, name)) {
        int file = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (file >= 0 || errno != EEXIST) return file;
    }
    return -1;
}

enum { NEEDS_A_NAME = -1 };

/* A file that gets its temporary name only once it is whole, so that a kill leaves nothing. Not
 * every system has those. */
static int write_nameless(const char *path, const ig_bytes *pieces, size_t count, bool durable,
                          char name[PATH_MAX])
{
    snprintf(name, PATH_MAX, "%.*s.", folder_length(path), path);
    int file = open(name, O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
    if (file < 0) return NEEDS_A_NAME;
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    int cause = write_all(file, pieces, count, durable);
    if (!cause && !(name_temporary(path, name) &&
                    linkat(AT_FDCWD, link, AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0))
        cause = NEEDS_A_NAME;
    if (cause) *name = '\0';
    return close_after(file, cause);
}

static int write_and_rename(const char *path, const ig_bytes *pieces, size_t count, bool durable)
{
    char temporary[PATH_MAX];
    int cause = write_nameless(path, pieces, count, durable, temporary);
    if (cause == NEEDS_A_NAME) {
        int file = ig_file_open_temporary(path, temporary);
        if (file < 0) return errno;
        cause = close_after(file, write_all(file, pieces, count, durable));
    }
    if (!cause && rename(temporary, path) != 0) cause = errno;
    if (cause) unlink(temporary);
    return cause;
}

ingot_status ig_file_write(const char *path, const ig_bytes *pieces, size_t count, bool durable,
                           ingot_error *error)
{
    struct stat info;
    int cause;
    if (stat(path, &info) == 0 && !S_ISREG(info.st_mode)) {
        /* A rename would replace a device such as /dev/null. */
        int file = open(path, O_WRONLY | O_CLOEXEC);
        cause = file < 0 ? errno : close_after(file, write_all(file, pieces, count, false));
    } else {
        cause = write_and_rename(path, pieces, count, durable);
    }
    if (!cause) return INGOT_OK;
    return IG_FAIL(error, INGOT_IO_ERROR, "cannot write '%s': %s", path, strerror(cause));
}

ingot_status ig_make_folder(const char *path, ingot_error *error)
{
    char parent[PATH_MAX];
    size_t length = strlen(path);
    int cause = length < sizeof parent ? 0 : ENAMETOOLONG;
    for (size_t end = 1; end <= length && !cause; end++) {
        if (end < length && path[end] != '/') continue;
        memcpy(parent, path, end);
        parent[end] = '\0';
        if (mkdir(parent, 0777) != 0 && errno != EEXIST) cause = errno;
    }
    if (!cause) return INGOT_OK;
    return IG_FAIL(error, INGOT_IO_ERROR, "cannot make folder '%s': %s", path, strerror(cause));
}
