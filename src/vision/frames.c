/* Checking the caller's frames, and bringing them to the device. */
#include "copier.h"

#include <stdio.h>

/* More is surely a mistake, such as a negative stride. */
#define MAX_STRIDE ((size_t)1 << 30)

static bool is_nv12(ingot_pixel_format format)
{
    return format >= INGOT_PIXELS_NV12;
}

static size_t row_bytes(const ingot_frame *frame)
{
    return (size_t)frame->width * (frame->format <= INGOT_PIXELS_BGR ? 3 : 1);
}

static ingot_status check_stride(size_t stride, size_t least, const char *what, ingot_error *error)
{
    if (stride > MAX_STRIDE)
        return INVALID(error, "its %s of %td bytes is negative or too large", what,
                       (ptrdiff_t)stride);
    if (stride && stride < least)
        return INVALID(error, "its %s is %zu bytes, but a row takes %zu", what, stride, least);
    return INGOT_OK;
}

static ingot_status check_frame(const ingot_frame *frame, ingot_error *error)
{
    if (!frame->data) return INVALID(error, "its data is NULL");
    if ((unsigned)frame->format > INGOT_PIXELS_NV12_FULL)
        return INVALID(error, "%d is not a pixel format", (int)frame->format);
    if ((unsigned)frame->memory > INGOT_MEMORY_DEVICE)
        return INVALID(error, "%d is not a kind of memory", (int)frame->memory);
    if (frame->width < 1 || frame->height < 1 || frame->width > INGOT_MAX_FRAME_SIDE ||
        frame->height > INGOT_MAX_FRAME_SIDE)
        return INVALID(error, "it is %dx%d, but each side must be from 1 to %d", frame->width,
                       frame->height, INGOT_MAX_FRAME_SIDE);
    TRY(check_stride(frame->stride, row_bytes(frame), "stride", error));
    if (!is_nv12(frame->format)) return INGOT_OK;
    if (frame->width % 2 || frame->height % 2)
        return INVALID(error, "it is %dx%d, but NV12 needs an even width and height", frame->width,
                       frame->height);
    return check_stride(frame->chroma_stride, row_bytes(frame), "chroma stride", error);
}

ingot_status ig_vision_check_frames(const ingot_frame *frames, size_t count, ingot_error *error)
{
    for (size_t i = 0; i < count; i++) {
        ingot_status status = check_frame(&frames[i], error);
        if (status == INGOT_OK) continue;
        char context[32];
        snprintf(context, sizeof context, "frame %zu", i);
        return ig_vision_explain(status, context, error);
    }
    return INGOT_OK;
}

/* Returns how many the frame has. */
static size_t list_planes(const ingot_frame *frame, plane_copy planes[2])
{
    size_t bytes = row_bytes(frame), rows = (size_t)frame->height;
    size_t stride = frame->stride ? frame->stride : bytes;
    planes[0] = (plane_copy){frame->data, stride, bytes, rows, NULL, NULL};
    if (!is_nv12(frame->format)) return 1;
    planes[1] = (plane_copy){.from = frame->chroma ? frame->chroma : planes[0].from + stride * rows,
                             .stride = frame->chroma_stride ? frame->chroma_stride : stride,
                             .row_bytes = bytes,
                             .rows = rows / 2};
    return 2;
}

static void point_row(ingot_frame_row *row, size_t plane, const void *address, size_t stride)
{
    *(plane ? &row->chroma : &row->pixels) = (int64_t)(uintptr_t)address;
    *(plane ? &row->chroma_stride : &row->stride) = (int64_t)stride;
}

ingot_frame_row ig_vision_row_of(const ingot_frame *frame)
{
    ingot_frame_row row = {.width = frame->width, .height = frame->height, .format = frame->format};
    plane_copy planes[2];
    for (size_t p = 0, count = list_planes(frame, planes); p < count; p++)
        point_row(&row, p, planes[p].from, planes[p].stride);
    return row;
}

/* The bytes from the plane's first to its last, if one copy should take them with their gaps. */
static size_t direct_bytes(const ingot_vision *vision, const plane_copy *plane)
{
    size_t span = (plane->rows - 1) * plane->stride + plane->row_bytes;
    bool dense = plane->stride <= 2 * plane->row_bytes;
    return dense && ingot_is_pinned(vision->device, plane->from, span) ? span : 0;
}

typedef struct {
    size_t device_bytes, staged_bytes, staged_count;
} tally;

/* Counts the memory that the frames need, and with `queue` set also uses it. */
static ingot_status walk(ingot_vision *vision, batch_slot *slot, const ingot_frame *frames,
                         bool queue, tally *sum, ingot_error *error)
{
    *sum = (tally){0};
    for (size_t i = 0; i < slot->count; i++) {
        plane_copy planes[2];
        size_t count = frames[i].memory == INGOT_MEMORY_HOST ? list_planes(&frames[i], planes) : 0;
        for (size_t p = 0; p < count; p++) {
            plane_copy *plane = &planes[p];
            size_t direct = direct_bytes(vision, plane);
            size_t staged = direct ? 0 : aligned(plane->rows * plane->row_bytes);
            if (queue) {
                plane->to = slot->pixels.device + sum->device_bytes;
                point_row(&slot->rows[i], p, plane->to, direct ? plane->stride : plane->row_bytes);
            }
            if (queue && direct)
                TRY(ingot_stream_copy(vision->device, vision->upload_stream, plane->to, plane->from,
                                      direct, INGOT_COPY_TO_DEVICE, error));
            if (queue && staged) {
                plane->staging = slot->pixels.host + sum->staged_bytes;
                ig_vision_copier_planes(vision->copier)[sum->staged_count++] = *plane;
            }
            sum->device_bytes += aligned(direct) + staged;
            sum->staged_bytes += staged;
        }
    }
    return INGOT_OK;
}

ingot_status ig_vision_upload_frames(ingot_vision *vision, batch_slot *slot,
                                     const ingot_frame *frames, ingot_error *error)
{
    if (!vision->gpu) return INGOT_OK;
    tally sum;
    TRY(walk(vision, slot, frames, false, &sum, error));
    TRY(ig_vision_reserve(vision, &slot->pixels, sum.staged_bytes, sum.device_bytes, error));
    TRY(walk(vision, slot, frames, true, &sum, error));
    return ig_vision_copy_planes(vision->copier, sum.staged_count, error);
}
