/* Compiled code, kept in memory and on disk. */
#include "backend/cuda/runtime/device.h"
#include "backend/cuda/runtime/library.h"
#include "base/cache.h"
#include "base/text.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>

#define CACHE_KIND "kernels"

typedef struct {
    ig_digest key;
    pthread_mutex_t lock; /* held while the code is made */
    ig_blob *code;
} code_entry;

ingot_status ig_cuda_check_compiler(ig_device *device, ingot_error *error)
{
    ig_cuda_device *cuda = ig_cuda_device_of(device);
    ingot_status status = INGOT_OK;
    pthread_mutex_lock(&cuda->compiler_lock);
    if (!cuda->nvrtc.handle)
        status = ig_nvrtc_open(&cuda->card, cuda->driver.version, &cuda->nvrtc, error);
    pthread_mutex_unlock(&cuda->compiler_lock);
    return status;
}

static void free_entry(void *item)
{
    code_entry *entry = item;
    pthread_mutex_destroy(&entry->lock);
    ig_blob_release(entry->code);
    free(entry);
}

void ig_cuda_forget_compiled(ig_cuda_device *cuda)
{
    tdestroy(cuda->compiled, free_entry);
}

/* NULL when memory runs out. */
static code_entry *find_or_add(ig_cuda_device *cuda, ig_digest key)
{
    code_entry *fresh = malloc(sizeof *fresh);
    if (!fresh) return NULL;
    *fresh = (code_entry){.key = key, .lock = PTHREAD_MUTEX_INITIALIZER};
    pthread_mutex_lock(&cuda->compiler_lock);
    code_entry **node = tsearch(fresh, &cuda->compiled, ig_compare_digests);
    code_entry *entry = node ? *node : NULL;
    pthread_mutex_unlock(&cuda->compiler_lock);
    if (entry != fresh) free_entry(fresh);
    return entry;
}

static ingot_status dump_source(const char *source, ig_digest key, ingot_error *error)
{
    const char *folder = ig_setting("INGOT_DUMP_KERNELS");
    if (!folder) return INGOT_OK;
    ig_text path = {0};
    ig_text_printf(&path, "%s/%016" PRIx64 ".cu", folder, key.high);
    ingot_status status = path.failed ? IG_NO_MEMORY(error) : ig_make_folder(folder, error);
    if (status == INGOT_OK)
        status = ig_file_write(path.data, &(ig_bytes){source, strlen(source)}, 1, false, error);
    if (status != INGOT_OK) ig_error_prefix(error, "INGOT_DUMP_KERNELS");
    ig_text_free(&path);
    return status;
}

static ingot_status make_code(const ig_cuda_device *cuda, const char *source, code_entry *entry,
                              ingot_error *error)
{
    IG_TRY(dump_source(source, entry->key, error));
    size_t size;
    ig_blob *stored = ig_cache_read(cuda->cache_dir, CACHE_KIND, entry->key, &size);
    if (stored) {
        entry->code = ig_blob_copy(stored->data, size);
        ig_blob_release(stored);
        return entry->code ? INGOT_OK : IG_NO_MEMORY(error);
    }
    IG_TRY(ig_nvrtc_compile(&cuda->nvrtc, source, &entry->code, error));
    ig_cache_write(cuda->cache_dir, CACHE_KIND, entry->key,
                   (ig_bytes){entry->code->data, entry->code->size});
    return INGOT_OK;
}

ingot_status ig_cuda_compile(ig_device *device, const char *source, ig_blob **code,
                             ingot_error *error)
{
    ig_cuda_device *cuda = ig_cuda_device_of(device);
    IG_TRY(ig_cuda_check_compiler(device, error));
    code_entry *entry = find_or_add(cuda, ig_nvrtc_key(&cuda->nvrtc, source));
    if (!entry) return IG_NO_MEMORY(error);
    pthread_mutex_lock(&entry->lock);
    ingot_status status = entry->code ? INGOT_OK : make_code(cuda, source, entry, error);
    *code = ig_blob_retain(entry->code);
    pthread_mutex_unlock(&entry->lock);
    return status;
}
