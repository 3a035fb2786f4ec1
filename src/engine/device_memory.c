/* Device memory for programs that do not use CUDA themselves. */
#include "engine/arguments.h"
#include "engine/engine.h"
#include "ingot/context.h"

ingot_status ingot_device_alloc(const ingot_engine *engine, size_t bytes, void **out,
                                ingot_error *error)
{
    IG_REQUIRE(error, out);
    *out = NULL;
    IG_REQUIRE(error, engine);
    ig_device *device = engine->device;
    IG_TRY(device->calls->enter(device, error));
    ingot_status status = device->calls->alloc(device, bytes ? bytes : 1, out, error);
    device->calls->leave(device);
    return status;
}

void ingot_device_free(const ingot_engine *engine, void *data)
{
    if (!engine || !data) return;
    ig_device *device = engine->device;
    if (device->calls->enter(device, NULL) != INGOT_OK) return;
    device->calls->free(device, data);
    device->calls->leave(device);
}

static ingot_status copy(const ingot_engine *engine, void *to, const void *from, size_t bytes,
                         ig_copy_kind kind, ingot_error *error)
{
    if (!engine || (bytes && (!to || !from)))
        return IG_FAIL(error, INGOT_INVALID_ARGUMENT, "cannot copy with a NULL %s",
                       engine ? "address" : "engine");
    ig_device *device = engine->device;
    IG_TRY(device->calls->enter(device, error));
    ingot_status status = ig_copy_now(device, to, from, bytes, kind, error);
    device->calls->leave(device);
    return status;
}

ingot_status ingot_device_write(const ingot_engine *engine, void *device, const void *host,
                                size_t bytes, ingot_error *error)
{
    return copy(engine, device, host, bytes, IG_TO_DEVICE, error);
}

ingot_status ingot_device_read(const ingot_engine *engine, void *host, const void *device,
                               size_t bytes, ingot_error *error)
{
    return copy(engine, host, device, bytes, IG_TO_HOST, error);
}
