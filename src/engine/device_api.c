/* Memory, streams and events for programs that do not use CUDA themselves. */
#include "engine/arguments.h"
#include "engine/engine.h"
#include "ingot/device.h"

/* Makes one of the device's calls between `enter` and `leave`, and returns its status. */
#define RETURN_CALL(call, ...)                                                                     \
    do {                                                                                           \
        IG_REQUIRE(error, engine);                                                                 \
        ig_device *device = engine->device;                                                        \
        IG_TRY(device->calls->enter(device, error));                                               \
        ingot_status status = device->calls->call(device, __VA_ARGS__, error);                     \
        device->calls->leave(device);                                                              \
        return status;                                                                             \
    } while (0)

#define RELEASE(call, object)                                                                      \
    do {                                                                                           \
        if (!(object) || !entered(engine)) return;                                                 \
        engine->device->calls->call(engine->device, object);                                       \
        engine->device->calls->leave(engine->device);                                              \
    } while (0)

static bool entered(const ingot_engine *engine)
{
    return engine && engine->device->calls->enter(engine->device, NULL) == INGOT_OK;
}

ingot_status ingot_device_alloc(const ingot_engine *engine, size_t bytes, void **out,
                                ingot_error *error)
{
    IG_REQUIRE(error, out);
    *out = NULL;
    RETURN_CALL(alloc, bytes, out);
}

void ingot_device_free(const ingot_engine *engine, void *data)
{
    RELEASE(free, data);
}

ingot_status ingot_device_write(const ingot_engine *engine, void *device, const void *host,
                                size_t bytes, ingot_error *error)
{
    IG_TRY(ingot_stream_copy(engine, NULL, device, host, bytes, INGOT_COPY_TO_DEVICE, error));
    return ingot_stream_synchronize(engine, NULL, error);
}

ingot_status ingot_device_read(const ingot_engine *engine, void *host, const void *device,
                               size_t bytes, ingot_error *error)
{
    IG_TRY(ingot_stream_copy(engine, NULL, host, device, bytes, INGOT_COPY_TO_HOST, error));
    return ingot_stream_synchronize(engine, NULL, error);
}

ingot_status ingot_pinned_alloc(const ingot_engine *engine, size_t bytes, void **out,
                                ingot_error *error)
{
    IG_REQUIRE(error, out);
    *out = NULL;
    RETURN_CALL(pinned_alloc, bytes, out);
}

void ingot_pinned_free(const ingot_engine *engine, void *data)
{
    RELEASE(pinned_free, data);
}

bool ingot_is_pinned(const ingot_engine *engine, const void *data, size_t bytes)
{
    if (!data || !bytes || !entered(engine)) return false;
    ig_device *device = engine->device;
    bool pinned = device->calls->is_pinned(device, data) &&
                  device->calls->is_pinned(device, (const char *)data + bytes - 1);
    device->calls->leave(device);
    return pinned;
}

ingot_status ingot_stream_create(const ingot_engine *engine, void **out, ingot_error *error)
{
    IG_REQUIRE(error, out);
    *out = NULL;
    RETURN_CALL(stream_create, out);
}

void ingot_stream_free(const ingot_engine *engine, void *stream)
{
    RELEASE(stream_free, stream);
}

ingot_status ingot_stream_synchronize(const ingot_engine *engine, void *stream, ingot_error *error)
{
    RETURN_CALL(synchronize, stream);
}

ingot_status ingot_stream_copy(const ingot_engine *engine, void *stream, void *to, const void *from,
                               size_t bytes, ingot_copy_kind kind, ingot_error *error)
{
    static const ig_copy_kind kinds[] = {[INGOT_COPY_TO_DEVICE] = IG_TO_DEVICE,
                                         [INGOT_COPY_TO_HOST] = IG_TO_HOST,
                                         [INGOT_COPY_ON_DEVICE] = IG_ON_DEVICE};
    if (!engine || (bytes && (!to || !from)))
        return IG_FAIL(error, INGOT_INVALID_ARGUMENT, "cannot copy with a NULL %s",
                       engine ? "address" : "engine");
    if ((size_t)kind >= IG_COUNT(kinds))
        return IG_FAIL(error, INGOT_INVALID_ARGUMENT, "%d is not a kind of copy", (int)kind);
    RETURN_CALL(copy, to, from, bytes, kinds[kind], stream);
}

ingot_status ingot_event_create(const ingot_engine *engine, ingot_event **out, ingot_error *error)
{
    IG_REQUIRE(error, out);
    *out = NULL;
    RETURN_CALL(event_create, out);
}

void ingot_event_free(const ingot_engine *engine, ingot_event *event)
{
    RELEASE(event_free, event);
}

ingot_status ingot_event_record(const ingot_engine *engine, ingot_event *event, void *stream,
                                ingot_error *error)
{
    IG_REQUIRE(error, event);
    RETURN_CALL(event_record, event, stream);
}

ingot_status ingot_event_synchronize(const ingot_engine *engine, ingot_event *event,
                                     ingot_error *error)
{
    IG_REQUIRE(error, event);
    RETURN_CALL(event_wait, NULL, event, NULL);
}

ingot_status ingot_event_elapsed(const ingot_engine *engine, ingot_event *start, ingot_event *end,
                                 double *milliseconds, ingot_error *error)
{
    IG_REQUIRE(error, start);
    IG_REQUIRE(error, end);
    IG_REQUIRE(error, milliseconds);
    RETURN_CALL(event_wait, start, end, milliseconds);
}

ingot_status ingot_stream_wait(const ingot_engine *engine, void *stream, ingot_event *event,
                               ingot_error *error)
{
    IG_REQUIRE(error, event);
    RETURN_CALL(stream_wait, stream, event);
}
