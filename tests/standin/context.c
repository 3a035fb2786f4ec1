/* The card, its context, errors and handles. */
#include "standin/driver.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct CUctx_st {
    int users;
} primary;
static _Thread_local int pushes;

CUresult kernel_fault;
object *objects[KIND_COUNT];

CUresult refuse(CUresult result, const char *format, ...)
{
    char reason[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    fprintf(stderr, "CUDA stand-in: %s\n", reason);
    return result;
}

bool lock_driver(void)
{
    return pthread_mutex_lock(&lock) == 0;
}

void unlock_driver(const bool *locked)
{
    if (*locked) pthread_mutex_unlock(&lock);
}

CUresult check_context(const char *call)
{
    if (pushes && primary.users) return CUDA_SUCCESS;
    return refuse(CUDA_ERROR_INVALID_CONTEXT, "%s without a current context", call);
}

void *object_create(object_kind kind, size_t size)
{
    object *created = calloc(1, size);
    if (!created) return NULL;
    created->next = objects[kind];
    return objects[kind] = created;
}

static object **link_to(object_kind kind, const void *handle)
{
    object **link = &objects[kind];
    while (*link && *link != handle) link = &(*link)->next;
    return link;
}

CUresult object_check(object_kind kind, const void *handle)
{
    static const char *const names[] = {"allocation", "stream", "event",
                                        "graph",      "module", "function"};
    if (*link_to(kind, handle)) return CUDA_SUCCESS;
    return refuse(CUDA_ERROR_INVALID_HANDLE, "%p is no live %s", handle, names[kind]);
}

void object_free(object_kind kind, void *handle)
{
    *link_to(kind, handle) = ((object *)handle)->next;
    free(handle);
}

int standin_live_objects(void)
{
    LOCK_UNTIL_RETURN();
    int count = 0;
    for (int kind = 0; kind < FUNCTION; kind++)
        for (const object *each = objects[kind]; each; each = each->next) count++;
    return count;
}

#define ERROR(name, text)                                                                          \
    {                                                                                              \
        CUDA_ERROR_##name, "CUDA_ERROR_" #name, text                                               \
    }
static const struct {
    CUresult result;
    const char *name, *text;
} errors[] = {
    ERROR(INVALID_VALUE, "invalid argument"),
    ERROR(OUT_OF_MEMORY, "out of memory"),
    ERROR(NO_DEVICE, "no card"),
    ERROR(INVALID_DEVICE, "no such card"),
    ERROR(INVALID_IMAGE, "damaged code"),
    ERROR(INVALID_CONTEXT, "no current context"),
    ERROR(NO_BINARY_FOR_GPU, "code for another card"),
    ERROR(INVALID_HANDLE, "invalid handle"),
    ERROR(ILLEGAL_STATE, "not allowed in this state"),
    ERROR(NOT_FOUND, "no such symbol"),
    ERROR(ILLEGAL_ADDRESS, "illegal memory access"),
    ERROR(MISALIGNED_ADDRESS, "misaligned address"),
    ERROR(LAUNCH_FAILED, "the kernel failed"),
    ERROR(STREAM_CAPTURE_UNSUPPORTED, "not allowed during a capture"),
    ERROR(STREAM_CAPTURE_INVALIDATED, "the capture was spoilt"),
};

static CUresult spell(CUresult result, bool as_name, const char **out)
{
    *out = NULL;
    for (size_t i = 0; i < sizeof errors / sizeof *errors; i++)
        if (errors[i].result == result) *out = as_name ? errors[i].name : errors[i].text;
    return *out ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorName(CUresult result, const char **out)
{
    return spell(result, true, out);
}

CUresult cuGetErrorString(CUresult result, const char **out)
{
    return spell(result, false, out);
}

CUresult cuInit(unsigned flags)
{
    if (flags) return CUDA_ERROR_INVALID_VALUE;
    return getenv("INGOT_STANDIN_NO_CARD") ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version)
{
    *version = 12000;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count)
{
    *count = 1;
    return CUDA_SUCCESS;
}

static CUresult check_card(CUdevice card)
{
    return card == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGet(CUdevice *card, int index)
{
    return check_card(*card = index);
}

CUresult cuDeviceGetName(char *name, int size, CUdevice card)
{
    snprintf(name, size, "CUDA stand-in");
    return check_card(card);
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice card)
{
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *value = standin_architecture() / 10; break;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *value = standin_architecture() % 10; break;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: *value = 4; break;
    case CU_DEVICE_ATTRIBUTE_CLOCK_RATE:
    case CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE: *value = 1000000; break;
    case CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH: *value = 64; break;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK: *value = SHARED_BYTES; break;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: *value = most_shared_bytes(); break;
    default: return refuse(CUDA_ERROR_INVALID_VALUE, "no device attribute %d", attribute);
    }
    return check_card(card);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice card)
{
    LOCK_UNTIL_RETURN();
    TRY(check_card(card));
    primary.users++;
    *context = &primary;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice card)
{
    LOCK_UNTIL_RETURN();
    TRY(check_card(card));
    if (!primary.users) return refuse(CUDA_ERROR_INVALID_CONTEXT, "the context is released twice");
    if (--primary.users == 0) kernel_fault = CUDA_SUCCESS;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext context)
{
    LOCK_UNTIL_RETURN();
    if (context != &primary || !primary.users)
        return refuse(CUDA_ERROR_INVALID_CONTEXT, "%p is no live context", (void *)context);
    pushes++;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent_v2(CUcontext *context)
{
    BEGIN_FREEING();
    pushes--;
    if (context) *context = &primary;
    return CUDA_SUCCESS;
}
