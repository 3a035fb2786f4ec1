/* Memory, streams and events on an engine's device, for programs that do not use CUDA themselves.
 *
 * What one engine makes may be used with, and freed by, any engine on the same device; free it
 * before the last of them. A stream is a CUstream, and NULL is the default one. On the CPU all
 * memory is the host's, and work is done when the call that queues it returns. */
#ifndef INGOT_DEVICE_H
#define INGOT_DEVICE_H

#include "ingot/engine.h"

/* ---- Memory ---- */

INGOT_API ingot_status ingot_device_alloc(const ingot_engine *engine, size_t bytes, void **out,
                                          ingot_error *error);
INGOT_API void ingot_device_free(const ingot_engine *engine, void *data);
/* Both block. */
INGOT_API ingot_status ingot_device_write(const ingot_engine *engine, void *device,
                                          const void *host, size_t bytes, ingot_error *error);
INGOT_API ingot_status ingot_device_read(const ingot_engine *engine, void *host, const void *device,
                                         size_t bytes, ingot_error *error);

/* Page-locked host memory, which the device copies at full speed while the host goes on. */
INGOT_API ingot_status ingot_pinned_alloc(const ingot_engine *engine, size_t bytes, void **out,
                                          ingot_error *error);
INGOT_API void ingot_pinned_free(const ingot_engine *engine, void *data);
/* Whether the bytes start and end in such memory, whoever locked it. On the CPU all do. */
INGOT_API bool ingot_is_pinned(const ingot_engine *engine, const void *data, size_t bytes);

/* ---- Streams ---- */

/* It does not wait for the default stream. */
INGOT_API ingot_status ingot_stream_create(const ingot_engine *engine, void **out,
                                           ingot_error *error);
INGOT_API void ingot_stream_free(const ingot_engine *engine, void *stream);
INGOT_API ingot_status ingot_stream_synchronize(const ingot_engine *engine, void *stream,
                                                ingot_error *error);

typedef enum {
    INGOT_COPY_TO_DEVICE = 0,
    INGOT_COPY_TO_HOST = 1,
    INGOT_COPY_ON_DEVICE = 2
} ingot_copy_kind;

/* Queues a copy. Both sides must stay valid until the stream gets there. With host memory that is
 * not pinned the call may block. */
INGOT_API ingot_status ingot_stream_copy(const ingot_engine *engine, void *stream, void *to,
                                         const void *from, size_t bytes, ingot_copy_kind kind,
                                         ingot_error *error);

/* ---- Events ---- */

typedef struct ingot_event ingot_event;

INGOT_API ingot_status ingot_event_create(const ingot_engine *engine, ingot_event **out,
                                          ingot_error *error);
INGOT_API void ingot_event_free(const ingot_engine *engine, ingot_event *event);
/* The event happens when the stream has done all that is queued so far. */
INGOT_API ingot_status ingot_event_record(const ingot_engine *engine, ingot_event *event,
                                          void *stream, ingot_error *error);
/* Blocks until it has happened. */
INGOT_API ingot_status ingot_event_synchronize(const ingot_engine *engine, ingot_event *event,
                                               ingot_error *error);
/* Blocks until `end` has happened, and gives the time since `start` by the device's clock. */
INGOT_API ingot_status ingot_event_elapsed(const ingot_engine *engine, ingot_event *start,
                                           ingot_event *end, double *milliseconds,
                                           ingot_error *error);
/* What is queued on the stream from now on waits for the event's latest recording. */
INGOT_API ingot_status ingot_stream_wait(const ingot_engine *engine, void *stream,
                                         ingot_event *event, ingot_error *error);

#endif
