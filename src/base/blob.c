#include "base/blob.h"

#include "base/limits.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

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

static ingot_status map_open_file(int file, ig_blob **out, ingot_error *error)
{
    struct stat info;
    if (fstat(file, &info) != 0) return IG_FAIL(error, INGOT_IO_ERROR, "%s", strerror(errno));
    if (S_ISDIR(info.st_mode)) return IG_FAIL(error, INGOT_IO_ERROR, "it is a folder, not a file");
    if (!S_ISREG(info.st_mode)) return IG_FAIL(error, INGOT_IO_ERROR, "it is not a regular file");
    IG_TRY(ig_check_limit(INGOT_LIMIT_FILE_BYTES, (double)info.st_size, error));
    ig_blob *blob = ig_blob_create(0);
    if (!blob) return IG_NO_MEMORY(error);
    if (info.st_size > 0) {
        void *data = mmap(NULL, (size_t)info.st_size, PROT_READ, MAP_PRIVATE, file, 0);
        if (data == MAP_FAILED) {
            ig_error_set(error, INGOT_IO_ERROR, "%s", strerror(errno));
            ig_blob_release(blob);
            return INGOT_IO_ERROR;
        }
        blob->data = data;
        blob->size = (size_t)info.st_size;
        blob->mapped = true;
    }
    *out = blob;
    return INGOT_OK;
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
