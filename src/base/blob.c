#include "base/blob.h"

#include "base/limits.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Unmapping interrupts every thread of the process, which costs more than copying a small file. */
enum { MOST_COPIED_BYTES = 1 << 20 };

ig_blob *ig_blob_create(size_t size)
{
    if (size > SIZE_MAX / 4) return NULL;
    ig_blob *blob = calloc(1, sizeof *blob + IG_BLOB_ALIGNMENT + size);
    if (!blob) return NULL;
    uint8_t *after = (uint8_t *)(blob + 1);
    blob->data = after + (-(uintptr_t)after & (IG_BLOB_ALIGNMENT - 1));
    blob->size = size;
    atomic_init(&blob->references, 1);
    return blob;
}

ig_blob *ig_blob_copy(const void *bytes, size_t size)
{
    ig_blob *blob = ig_blob_create(size);
    if (blob && size) memcpy(blob->data, bytes, size);
    return blob;
}

/* A file that has shrunk since its size was taken gives a shorter blob. */
static bool read_into(ig_blob *blob, int file)
{
    for (size_t done = 0; done < blob->size;) {
        ssize_t count = read(file, blob->data + done, blob->size - done);
        if (count < 0 && errno != EINTR) return false;
        if (count == 0) blob->size = done;
        if (count > 0) done += (size_t)count;
    }
    return true;
}

static bool map_into(ig_blob *blob, int file, size_t size)
{
    void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
    if (data == MAP_FAILED) return false;
    blob->data = data;
    blob->size = size;
    blob->mapped = true;
    return true;
}

static ingot_status map_open_file(int file, ig_blob **out, ingot_error *error)
{
    struct stat info;
    if (fstat(file, &info) != 0) return IG_FAIL(error, INGOT_IO_ERROR, "%s", strerror(errno));
    if (S_ISDIR(info.st_mode)) return IG_FAIL(error, INGOT_IO_ERROR, "it is a folder, not a file");
    if (!S_ISREG(info.st_mode)) return IG_FAIL(error, INGOT_IO_ERROR, "it is not a regular file");
    IG_TRY(ig_check_limit(INGOT_LIMIT_FILE_BYTES, (double)info.st_size, error));
    size_t size = (size_t)info.st_size;
    bool small = size <= MOST_COPIED_BYTES;
    ig_blob *blob = ig_blob_create(small ? size : 0);
    if (!blob) return IG_NO_MEMORY(error);
    if (small ? read_into(blob, file) : map_into(blob, file, size)) {
        *out = blob;
        return INGOT_OK;
    }
    ig_error_set(error, INGOT_IO_ERROR, "%s", strerror(errno));
    ig_blob_release(blob);
    return INGOT_IO_ERROR;
}

ingot_status ig_blob_map(const char *path, ig_blob **out, ingot_error *error)
{
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* a FIFO must not hang the open */
    ingot_status status = file < 0 ? IG_FAIL(error, INGOT_IO_ERROR, "%s", strerror(errno))
                                   : map_open_file(file, out, error);
    if (file >= 0) close(file);
    if (status != INGOT_OK) ig_error_prefix(error, "cannot read '%s'", path);
    return status;
}

void ig_blob_evict(const ig_blob *blob, size_t offset, size_t size)
{
    if (!blob->mapped) return;
    size_t lead = offset % (size_t)sysconf(_SC_PAGESIZE);
    madvise(blob->data + offset - lead, size + lead, MADV_DONTNEED);
}

ig_blob *ig_blob_retain(ig_blob *blob)
{
    if (blob) atomic_fetch_add(&blob->references, 1);
    return blob;
}

void ig_blob_release(ig_blob *blob)
{
    if (!blob || atomic_fetch_sub(&blob->references, 1) > 1) return;
    if (blob->mapped) munmap(blob->data, blob->size);
    free(blob);
}
