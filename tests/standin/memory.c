/* Device memory: poisoned, and between two guard pages. An allocation ends as near to the second
 * as its alignment lets it, and the margin that is left is checked after each launch. */
#include "standin/driver.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define TOTAL_BYTES ((size_t)2 << 30)
#define ALIGNMENT 256

typedef struct {
    object base;
    char *mapping, *data;
    size_t mapped_bytes, bytes;
} allocation;

static size_t used_bytes;
static int still_spared = -1;

int standin_fail_allocation(int spared)
{
    LOCK_UNTIL_RETURN();
    int left = still_spared;
    still_spared = spared;
    return left;
}

static bool is_to_fail(void)
{
    return still_spared >= 0 && still_spared-- == 0;
}

static size_t round_up(size_t bytes, size_t multiple)
{
    return (bytes + multiple - 1) / multiple * multiple;
}

static allocation *allocation_around(const void *address)
{
    for (object *each = objects[ALLOCATION]; each; each = each->next) {
        allocation *a = (allocation *)each;
        if ((uintptr_t)address - (uintptr_t)a->mapping < a->mapped_bytes) return a;
    }
    return NULL;
}

bool margins_are_intact(void)
{
    for (const object *each = objects[ALLOCATION]; each; each = each->next) {
        const allocation *a = (const allocation *)each;
        for (size_t i = a->bytes; i % ALIGNMENT; i++)
            if ((unsigned char)a->data[i] != POISON) return false;
    }
    return true;
}

CUresult cuMemGetInfo_v2(size_t *available, size_t *total)
{
    BEGIN_CALL();
    *available = TOTAL_BYTES - used_bytes;
    *total = TOTAL_BYTES;
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc_v2(CUdeviceptr *out, size_t bytes)
{
    BEGIN_CALL();
    TRY(check_not_capturing(__func__));
    if (!bytes) return refuse(CUDA_ERROR_INVALID_VALUE, "an allocation of 0 bytes");
    if (is_to_fail() || bytes > TOTAL_BYTES - used_bytes) return CUDA_ERROR_OUT_OF_MEMORY;
    size_t page = (size_t)sysconf(_SC_PAGESIZE), open_bytes = round_up(bytes, page);
    size_t mapped_bytes = open_bytes + 2 * page;
    char *mapping = mmap(NULL, mapped_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) return CUDA_ERROR_OUT_OF_MEMORY;
    allocation *a = NULL;
    if (mprotect(mapping + page, open_bytes, PROT_READ | PROT_WRITE) == 0)
        a = object_create(ALLOCATION, sizeof *a);
    if (!a) {
        munmap(mapping, mapped_bytes);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    memset(mapping + page, POISON, open_bytes);
    *out = mapping + page + open_bytes - round_up(bytes, ALIGNMENT);
    *a = (allocation){a->base, mapping, *out, mapped_bytes, bytes};
    used_bytes += bytes;
    return CUDA_SUCCESS;
}

CUresult cuMemFree_v2(CUdeviceptr data)
{
    BEGIN_FREEING();
    TRY(check_not_capturing(__func__));
    allocation *a = allocation_around(data);
    if (!a || a->data != data) return refuse(CUDA_ERROR_INVALID_VALUE, "%p is no allocation", data);
    used_bytes -= a->bytes;
    munmap(a->mapping, a->mapped_bytes);
    object_free(ALLOCATION, a);
    return CUDA_SUCCESS;
}

typedef struct {
    object base;
    size_t bytes;
    _Alignas(16) char data[];
} pinned;

static pinned *pinned_around(const void *address)
{
    for (object *each = objects[PINNED]; each; each = each->next) {
        pinned *block = (pinned *)each;
        if ((uintptr_t)address - (uintptr_t)block->data < block->bytes) return block;
    }
    return NULL;
}

CUresult cuMemAllocHost_v2(void **out, size_t bytes)
{
    BEGIN_CALL();
    TRY(check_not_capturing(__func__));
    if (!bytes) return refuse(CUDA_ERROR_INVALID_VALUE, "an allocation of 0 bytes");
    pinned *block =
        is_to_fail() || bytes > TOTAL_BYTES ? NULL : object_create(PINNED, sizeof *block + bytes);
    if (!block) return CUDA_ERROR_OUT_OF_MEMORY;
    block->bytes = bytes;
    *out = memset(block->data, POISON, bytes);
    return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void *data)
{
    BEGIN_FREEING();
    TRY(check_not_capturing(__func__));
    pinned *block = pinned_around(data);
    if (!block || block->data != data)
        return refuse(CUDA_ERROR_INVALID_VALUE, "%p is no pinned allocation", data);
    object_free(PINNED, block);
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr address)
{
    BEGIN_CALL();
    if (attribute != CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
        return refuse(CUDA_ERROR_INVALID_VALUE, "pointer attribute %d", attribute);
    bool on_device = allocation_around(address);
    if (!on_device && !pinned_around(address)) return CUDA_ERROR_INVALID_VALUE;
    *(unsigned *)value = on_device ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST;
    return CUDA_SUCCESS;
}

static CUresult check_range(const void *address, size_t bytes, bool on_device)
{
    const allocation *a = allocation_around(address);
    if (!address || on_device != (a != NULL))
        return refuse(CUDA_ERROR_INVALID_VALUE, "a copy takes %p for %s memory", address,
                      on_device ? "device" : "host");
    if (!a) return CUDA_SUCCESS;
    size_t offset = (uintptr_t)address - (uintptr_t)a->data;
    if (offset <= a->bytes && bytes <= a->bytes - offset) return CUDA_SUCCESS;
    return refuse(CUDA_ERROR_INVALID_VALUE,
                  "a copy of %zu bytes at offset %td of an allocation of %zu", bytes,
                  (ptrdiff_t)offset, a->bytes);
}

CUresult check_copy(const work *copy)
{
    TRY(check_range(copy->to, copy->bytes, copy->to_device));
    return check_range(copy->from, copy->bytes, copy->from_device);
}

static CUresult submit_copy(CUstream stream, work copy)
{
    BEGIN_CALL();
    TRY(check_copy(&copy));
    return submit(stream, &copy);
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t bytes, CUstream stream)
{
    return submit_copy(stream, (work){.to = to, .from = from, .bytes = bytes, .to_device = true});
}

CUresult cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    return submit_copy(stream, (work){.to = to, .from = from, .bytes = bytes, .from_device = true});
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    return submit_copy(
        stream,
        (work){.to = to, .from = from, .bytes = bytes, .to_device = true, .from_device = true});
}
