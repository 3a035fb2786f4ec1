/* Streams, events and graphs. Work is done in the order in which it is submitted. */
#include "standin/driver.h"

#include <string.h>
#include <time.h>

struct CUgraph_st {
    object base;
    work *items; /* a launch owns its arguments */
    size_t count;
    bool spoilt;
};

struct CUstream_st {
    object base;
    CUgraph capture;
};

struct CUevent_st {
    object base;
    double milliseconds; /* 0 until it is recorded outside a capture */
    CUgraph capture;
};

static struct CUstream_st default_stream;
static _Thread_local CUgraph thread_capture;

static CUresult resolve(CUstream *stream)
{
    if (*stream) return object_check(STREAM, *stream);
    *stream = &default_stream;
    return CUDA_SUCCESS;
}

static CUresult spoil(CUgraph capture, const char *call)
{
    if (!capture) return CUDA_SUCCESS;
    capture->spoilt = true;
    return refuse(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "%s during a capture", call);
}

CUresult check_not_capturing(const char *call)
{
    return spoil(thread_capture, call);
}

static CUresult append(CUgraph graph, const work *item)
{
    if (graph->spoilt) return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    work *items = realloc(graph->items, (graph->count + 1) * sizeof *items);
    if (!items) return CUDA_ERROR_OUT_OF_MEMORY;
    graph->items = items;
    items[graph->count] = *item;
    if (item->function) {
        void *arguments = malloc(item->bytes);
        if (!arguments) return CUDA_ERROR_OUT_OF_MEMORY;
        items[graph->count].from = memcpy(arguments, item->from, item->bytes);
    }
    graph->count++;
    return CUDA_SUCCESS;
}

CUresult submit(CUstream stream, const work *item)
{
    TRY(resolve(&stream));
    if (stream->capture) return append(stream->capture, item);
    /* As on a card, a fault shows only in later calls. */
    if (kernel_fault != CUDA_SUCCESS) return CUDA_SUCCESS;
    if (item->function)
        kernel_fault = execute(item);
    else
        memmove(item->to, item->from, item->bytes);
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *out, unsigned flags)
{
    BEGIN_CALL();
    if (flags > CU_STREAM_NON_BLOCKING) return CUDA_ERROR_INVALID_VALUE;
    *out = object_create(STREAM, sizeof **out);
    return *out ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuStreamDestroy_v2(CUstream stream)
{
    BEGIN_FREEING();
    TRY(object_check(STREAM, stream));
    TRY(spoil(stream->capture, __func__));
    object_free(STREAM, stream);
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream)
{
    BEGIN_CALL();
    TRY(resolve(&stream));
    TRY(spoil(stream->capture, __func__));
    return check_not_capturing(__func__);
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
{
    BEGIN_CALL();
    TRY(resolve(&stream));
    TRY(object_check(EVENT, event));
    if (flags) return CUDA_ERROR_INVALID_VALUE;
    if (!stream->capture) stream->capture = event->capture; /* it joins the capture */
    if (event->capture == stream->capture || (!event->capture && !event->milliseconds))
        return CUDA_SUCCESS;
    return spoil(stream->capture, "a wait for an event from outside");
}

CUresult cuEventCreate(CUevent *out, unsigned flags)
{
    BEGIN_CALL();
    if (flags != CU_EVENT_DEFAULT) return CUDA_ERROR_INVALID_VALUE;
    *out = object_create(EVENT, sizeof **out);
    return *out ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuEventDestroy_v2(CUevent event)
{
    BEGIN_FREEING();
    TRY(object_check(EVENT, event));
    object_free(EVENT, event);
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    BEGIN_CALL();
    TRY(resolve(&stream));
    TRY(object_check(EVENT, event));
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    event->capture = stream->capture;
    event->milliseconds = stream->capture ? 0 : now.tv_sec * 1e3 + now.tv_nsec * 1e-6;
    return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent event)
{
    BEGIN_CALL();
    TRY(object_check(EVENT, event));
    TRY(spoil(event->capture, __func__));
    return check_not_capturing(__func__);
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end)
{
    BEGIN_CALL();
    TRY(object_check(EVENT, start));
    TRY(object_check(EVENT, end));
    if (!start->milliseconds || !end->milliseconds)
        return refuse(CUDA_ERROR_INVALID_HANDLE, "an event that holds no time is timed");
    *milliseconds = (float)(end->milliseconds - start->milliseconds);
    return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status)
{
    BEGIN_CALL();
    TRY(resolve(&stream));
    *status = stream->capture ? 1 + stream->capture->spoilt : CU_STREAM_CAPTURE_STATUS_NONE;
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode)
{
    BEGIN_CALL();
    if (!stream || mode != CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)
        return refuse(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "a capture of stream %p in mode %d",
                      (void *)stream, mode);
    TRY(resolve(&stream));
    if (stream->capture || thread_capture)
        return refuse(CUDA_ERROR_ILLEGAL_STATE, "a capture begins during another");
    thread_capture = stream->capture = object_create(GRAPH, sizeof *stream->capture);
    return stream->capture ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

static void free_graph(CUgraph graph)
{
    for (size_t i = 0; i < graph->count; i++)
        if (graph->items[i].function) free((void *)graph->items[i].from);
    free(graph->items);
    object_free(GRAPH, graph);
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *out)
{
    BEGIN_FREEING();
    TRY(resolve(&stream));
    CUgraph graph = stream->capture;
    if (!graph || graph != thread_capture)
        return refuse(CUDA_ERROR_ILLEGAL_STATE, "this thread began no capture on the stream");
    thread_capture = default_stream.capture = NULL;
    for (object *each = objects[STREAM]; each; each = each->next)
        if (((CUstream)each)->capture == graph) ((CUstream)each)->capture = NULL;
    for (object *each = objects[EVENT]; each; each = each->next)
        if (((CUevent)each)->capture == graph) ((CUevent)each)->capture = NULL;
    *out = graph->spoilt ? NULL : graph;
    if (*out) return CUDA_SUCCESS;
    free_graph(graph);
    return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}

/* A runnable graph is a copy of the graph. */
CUresult cuGraphInstantiate(CUgraphExec *out, CUgraph graph, CUgraphNode *bad_node, char *log,
                            size_t log_size)
{
    (void)bad_node, (void)log, (void)log_size;
    BEGIN_CALL();
    TRY(object_check(GRAPH, graph));
    CUgraph copy = object_create(GRAPH, sizeof *copy);
    if (!copy) return CUDA_ERROR_OUT_OF_MEMORY;
    CUresult result = CUDA_SUCCESS;
    for (size_t i = 0; i < graph->count && result == CUDA_SUCCESS; i++)
        result = append(copy, &graph->items[i]);
    if (result == CUDA_SUCCESS)
        *out = (CUgraphExec)copy;
    else
        free_graph(copy);
    return result;
}

CUresult cuGraphLaunch(CUgraphExec runnable, CUstream stream)
{
    BEGIN_CALL();
    CUgraph graph = (CUgraph)runnable;
    TRY(object_check(GRAPH, graph));
    CUstream resolved = stream;
    TRY(resolve(&resolved));
    TRY(spoil(resolved->capture, __func__));
    for (size_t i = 0; i < graph->count; i++) {
        const work *item = &graph->items[i];
        TRY(item->function ? object_check(FUNCTION, item->function) : check_copy(item));
        TRY(submit(stream, item));
    }
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph)
{
    BEGIN_FREEING();
    TRY(object_check(GRAPH, graph));
    free_graph(graph);
    return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec runnable)
{
    return cuGraphDestroy((CUgraph)runnable);
}
