#include "backend/cuda/runtime/library.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

ingot_status ig_library_open(const char *path, const ig_library_call *calls, size_t count,
                             void *table, void **handle, ingot_error *error)
{
    *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!*handle) return IG_FAIL(error, INGOT_UNAVAILABLE, "%s", dlerror());
    for (size_t i = 0; i < count; i++) {
        void *address = dlsym(*handle, calls[i].name);
        if (!address && calls[i].required) {
            dlclose(*handle);
            *handle = NULL;
            return IG_FAIL(error, INGOT_UNAVAILABLE, "%s has no %s", path, calls[i].name);
        }
        memcpy((char *)table + calls[i].offset, &address, sizeof address);
    }
    return INGOT_OK;
}

const char *ig_setting(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}
