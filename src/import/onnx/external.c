#include "import/onnx/external.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool ig_onnx_files_init(ig_onnx_files *files, const ig_onnx_model *model, ig_arena *arena)
{
    size_t count = model->tensor_count;
    files->mapped = IG_ARENA_NEW(arena, ig_blob *, count);
    return files->mapped && ig_names_init(&files->locations, arena, count);
}

void ig_onnx_files_close(ig_onnx_files *files)
{
    for (int i = 0; i < files->locations.count; i++) ig_blob_release(files->mapped[i]);
}

static const char *entry_of(const ig_onnx_tensor *tensor, const char *key)
{
    for (int i = 0; i < tensor->external_data_count; i++)
        if (strcmp(tensor->external_data[i].key, key) == 0) return tensor->external_data[i].value;
    return NULL;
}

/* Leaves `size` alone if there is no such entry. */
static ingot_status read_size(const ig_onnx_tensor *tensor, const char *key, size_t *size,
                              ingot_error *error)
{
    const char *text = entry_of(tensor, key);
    if (!text) return INGOT_OK;
    char *end;
    errno = 0;
    long long number = strtoll(text, &end, 10);
    if (end == text || *end || errno || number < 0)
        return IG_FAIL(error, INGOT_INVALID_FILE, "its %s, '%s', is not a size", key, text);
    *size = (size_t)number;
    return INGOT_OK;
}

static bool climbs_out(const char *location)
{
    for (const char *at = location; (at = strstr(at, "..")); at++)
        if ((at == location || at[-1] == '/') && (at[2] == '/' || !at[2])) return true;
    return location[0] == '/';
}

/* Whether a file lies under the folder of `model`, a path whose folder has no links in it. */
static bool lies_beside(const char *file, const char *model)
{
    return strncmp(file, model, (size_t)(strrchr(model, '/') - model) + 1) == 0;
}

/* A link may lead to where the model's own link does, as in the caches of model hubs. */
static bool links_out(const char *file, const char *folder, const char *model)
{
    char real_file[PATH_MAX], real[PATH_MAX + 1];
    if (!realpath(file, real_file)) return false; /* opening it will say why */
    if (realpath(model, real) && lies_beside(real_file, real)) return false;
    if (!realpath(folder, real)) return true;
    size_t length = strlen(real);
    if (length > 1) memcpy(real + length, "/", sizeof "/");
    return !lies_beside(real_file, real);
}

static ingot_status map_beside(const char *model, const char *location, ig_blob **out,
                               ingot_error *error)
{
    const char *slash = strrchr(model, '/');
    int folder_length = slash ? (int)(slash - model) + 1 : 0;
    char folder[PATH_MAX], file[PATH_MAX];
    if (snprintf(folder, sizeof folder, "%.*s.", folder_length, model) >= PATH_MAX ||
        snprintf(file, sizeof file, "%.*s%s", folder_length, model, location) >= PATH_MAX)
        return IG_FAIL(error, INGOT_INVALID_FILE, "the path of its file is too long");
    if (climbs_out(location) || links_out(file, folder, model))
        return IG_FAIL(error, INGOT_INVALID_FILE,
                       "'%s' lies outside the model's folder, where Ingot does not read", location);
    ingot_status status = ig_blob_map(file, out, error);
    if (status == INGOT_IO_ERROR) ig_error_append(error, "; keep that file beside the model");
    return status;
}

ingot_status ig_onnx_find_external(ig_onnx_files *files, const ig_onnx_tensor *tensor, size_t size,
                                   ig_blob **owner, const uint8_t **data, ingot_error *error)
{
    const char *location = entry_of(tensor, "location");
    if (!location || !location[0]) return IG_FAIL(error, INGOT_INVALID_FILE, "it names no file");
    if (!files->path)
        return IG_FAIL(error, INGOT_UNSUPPORTED,
                       "a model in memory has no folder to find '%s' in; load it from its file",
                       location);
    size_t offset = 0, length = 0;
    IG_TRY(read_size(tensor, "offset", &offset, error));
    IG_TRY(read_size(tensor, "length", &length, error));
    if (length != 0 && length != size)
        return IG_FAIL(error, INGOT_INVALID_FILE,
                       "its length is %zu bytes, and its shape needs %zu", length, size);
    ig_blob **file = &files->mapped[ig_names_intern(&files->locations, location)];
    if (!*file) IG_TRY(map_beside(files->path, location, file, error));
    if (offset > (*file)->size || size > (*file)->size - offset)
        return IG_FAIL(error, INGOT_INVALID_FILE,
                       "'%s' is too short: it has %zu bytes, and the tensor needs %zu from offset "
                       "%zu; download or export it again",
                       location, (*file)->size, size, offset);
    *owner = *file;
    *data = (*file)->data + offset;
    return INGOT_OK;
}
