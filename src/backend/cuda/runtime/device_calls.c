/* Memory, streams, events and CUDA graphs. */
#include "backend/cuda/runtime/device.h"

#define CALL(...) IG_DRIVER_CALL(ig_driver_of(device), error, __VA_ARGS__)

static ingot_status enter(ig_device *device, ingot_error *error)
{
    CUcontext context = ig_cuda_device_of(device)->context;
    if (!context)
        return IG_FAIL(error, INGOT_UNAVAILABLE, "%s can only be compiled for", device->name);
    return CALL(cuCtxPushCurrent_v2, context);
}

static void leave(ig_device *device)
{
    CUcontext left;
    ig_driver_of(device)->cuCtxPopCurrent_v2(&left);
}

static double mebibytes(size_t bytes)
{
    return (double)bytes / (1 << 20);
}

static ingot_status allocate(ig_device *device, size_t bytes, void **out, ingot_error *error)
{
    *out = NULL;
    ingot_status status = CALL(cuMemAlloc_v2, out, bytes ? bytes : 1); /* the driver refuses 0 */
    size_t available, total;
    if (status == INGOT_OUT_OF_MEMORY &&
        ig_driver_of(device)->cuMemGetInfo_v2(&available, &total) == CUDA_SUCCESS)
        ig_error_set(error, status,
                     "out of GPU memory: %.1f MiB were asked for, and %s has %.1f MiB free of %.1f",
                     mebibytes(bytes), device->name, mebibytes(available), mebibytes(total));
    return status;
}

static void release(ig_device *device, void *data)
{
    if (data) ig_driver_of(device)->cuMemFree_v2(data);
}

static ingot_status pinned_alloc(ig_device *device, size_t bytes, void **out, ingot_error *error)
{
    *out = NULL;
    ingot_status status = CALL(cuMemAllocHost_v2, out, bytes ? bytes : 1);
    if (status == INGOT_OUT_OF_MEMORY)
        ig_error_set(error, status, "out of host memory: cannot pin %.1f MiB", mebibytes(bytes));
    return status;
}

static void pinned_free(ig_device *device, void *data)
{
    if (data) ig_driver_of(device)->cuMemFreeHost(data);
}

/* The query fails for memory that the driver does not know. */
static bool is_pinned(ig_device *device, const void *address)
{
    unsigned type = 0;
    return ig_driver_of(device)->cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                                       (CUdeviceptr)address) == CUDA_SUCCESS &&
           type == CU_MEMORYTYPE_HOST;
}

static ingot_status copy(ig_device *device, void *to, const void *from, size_t bytes,
                         ig_copy_kind kind, void *stream, ingot_error *error)
{
    if (!bytes) return INGOT_OK;
    if (kind == IG_TO_DEVICE) return CALL(cuMemcpyHtoDAsync_v2, to, from, bytes, stream);
    if (kind == IG_TO_HOST) return CALL(cuMemcpyDtoHAsync_v2, to, (CUdeviceptr)from, bytes, stream);
    return CALL(cuMemcpyDtoDAsync_v2, to, (CUdeviceptr)from, bytes, stream);
}

static ingot_status stream_create(ig_device *device, void **out, ingot_error *error)
{
    CUstream stream;
    IG_TRY(CALL(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING));
    *out = stream;
    return INGOT_OK;
}

static void stream_free(ig_device *device, void *stream)
{
    if (stream) ig_driver_of(device)->cuStreamDestroy_v2(stream);
}

static ingot_status synchronize(ig_device *device, void *stream, ingot_error *error)
{
    return CALL(cuStreamSynchronize, stream);
}

static ingot_status event_create(ig_device *device, ig_event **out, ingot_error *error)
{
    CUevent event;
    IG_TRY(CALL(cuEventCreate, &event, CU_EVENT_DEFAULT));
    *out = (ig_event *)event;
    return INGOT_OK;
}

static void event_free(ig_device *device, ig_event *event)
{
    if (event) ig_driver_of(device)->cuEventDestroy_v2((CUevent)event);
}

static ingot_status event_record(ig_device *device, ig_event *event, void *stream,
                                 ingot_error *error)
{
    return CALL(cuEventRecord, (CUevent)event, stream);
}

static ingot_status event_wait(ig_device *device, ig_event *start, ig_event *end,
                               double *milliseconds, ingot_error *error)
{
    IG_TRY(CALL(cuEventSynchronize, (CUevent)end));
    if (!milliseconds) return INGOT_OK;
    float elapsed;
    IG_TRY(CALL(cuEventElapsedTime, &elapsed, (CUevent)start, (CUevent)end));
    *milliseconds = elapsed;
    return INGOT_OK;
}

static ingot_status stream_wait(ig_device *device, void *stream, ig_event *event,
                                ingot_error *error)
{
    return CALL(cuStreamWaitEvent, stream, (CUevent)event, 0);
}

static bool is_recording(ig_device *device, void *stream)
{
    CUstreamCaptureStatus status;
    return ig_driver_of(device)->cuStreamIsCapturing(stream, &status) == CUDA_SUCCESS &&
           status != CU_STREAM_CAPTURE_STATUS_NONE;
}

/* In the default mode, an allocation by any other thread would spoil the capture. */
static ingot_status record_begin(ig_device *device, void *stream, ingot_error *error)
{
    return CALL(cuStreamBeginCapture_v2, stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
}

static ingot_status record_end(ig_device *device, void *stream, ig_recording **out,
                               ingot_error *error)
{
    const ig_driver *driver = ig_driver_of(device);
    CUgraph graph;
    CUgraphExec runnable;
    *out = NULL;
    IG_TRY(CALL(cuStreamEndCapture, stream, &graph)); /* which ends a spoilt capture too */
    ingot_status status = driver->cuGraphInstantiateWithFlags
                              ? CALL(cuGraphInstantiateWithFlags, &runnable, graph, 0)
                              : CALL(cuGraphInstantiate, &runnable, graph, NULL, NULL, 0);
    driver->cuGraphDestroy(graph);
    if (status == INGOT_OK) *out = (ig_recording *)runnable;
    return status;
}

static ingot_status replay(ig_device *device, ig_recording *recording, void *stream,
                           ingot_error *error)
{
    return CALL(cuGraphLaunch, (CUgraphExec)recording, stream);
}

static void recording_free(ig_device *device, ig_recording *recording)
{
    if (recording) ig_driver_of(device)->cuGraphExecDestroy((CUgraphExec)recording);
}

const ig_device_calls ig_cuda_device_calls = {
    .enter = enter,
    .leave = leave,
    .close = ig_cuda_close,
    .alloc = allocate,
    .free = release,
    .pinned_alloc = pinned_alloc,
    .pinned_free = pinned_free,
    .is_pinned = is_pinned,
    .copy = copy,
    .stream_create = stream_create,
    .stream_free = stream_free,
    .synchronize = synchronize,
    .event_create = event_create,
    .event_free = event_free,
    .event_record = event_record,
    .event_wait = event_wait,
    .stream_wait = stream_wait,
    .is_recording = is_recording,
    .record_begin = record_begin,
    .record_end = record_end,
    .replay = replay,
    .recording_free = recording_free,
};
