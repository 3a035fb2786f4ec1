#include "backend/cpu/taps.h"

#include "base/sizes.h"

#include <string.h>

enum { LAST = IG_MAX_SPATIAL - 1 };

ig_geometry ig_make_geometry(const ig_window *window, const ig_tensor *x, const ig_tensor *result,
                             const int64_t *dim_values)
{
    const int64_t bytes = (int64_t)ingot_dtype_size(x->dtype);
    ig_geometry geometry = {.x = x->data,
                            .dtype = x->dtype,
                            .span = 1,
                            .batch_stride = x->strides[0] * bytes,
                            .pixel_bytes = x->dims[1] * bytes};
    for (int i = 0; i < IG_MAX_SPATIAL; i++) {
        ig_window_axis *axis = &geometry.axes[i];
        *axis = (ig_window_axis){.in = 1, .out = 1, .taps = 1, .stride = 1, .dilation = 1};
        int spatial = i - (IG_MAX_SPATIAL - (x->rank - 2));
        if (spatial < 0) continue;
        axis->in = x->dims[2 + spatial];
        axis->out = result->dims[2 + spatial];
        axis->in_stride = x->strides[2 + spatial] * bytes;
        if (!window) continue;
        axis->taps = window->taps[spatial];
        axis->stride = window->stride[spatial];
        axis->dilation = window->dilation[spatial];
        axis->before = dim_values[window->before[spatial]];
        axis->after = dim_values[window->after[spatial]];
    }
    return geometry;
}

int64_t ig_join_taps(ig_geometry *geometry)
{
    ig_window_axis *axis = &geometry->axes[LAST];
    if (axis->in_stride != geometry->pixel_bytes || axis->dilation != 1) return 1;
    geometry->span = axis->taps;
    axis->taps = 1;
    return geometry->span;
}

void ig_join_results(ig_geometry *geometry, int64_t count)
{
    geometry->span = geometry->axes[LAST].stride = count;
    geometry->axes[LAST].out /= count;
}

bool ig_reads_end_to_end(const ig_geometry *geometry, int64_t images)
{
    int64_t bytes = geometry->pixel_bytes;
    for (int i = LAST; i >= 0; i--) {
        const ig_window_axis *axis = &geometry->axes[i];
        if (axis->taps != 1 || axis->stride != 1 || axis->before || axis->in != axis->out ||
            (axis->in > 1 && axis->in_stride != bytes))
            return false;
        bytes *= axis->in;
    }
    return geometry->span == 1 && (images == 1 || geometry->batch_stride == bytes);
}

int64_t ig_window_taps(const ig_window *window)
{
    int64_t taps = 1;
    for (int i = 0; i < window->rank; i++) taps *= window->taps[i];
    return taps;
}

ig_pixel ig_pixel_at(const ig_geometry *geometry, int64_t number)
{
    ig_pixel pixel;
    for (int i = LAST; i >= 0; i--) {
        pixel.at[i] = number % geometry->axes[i].out;
        number /= geometry->axes[i].out;
    }
    pixel.image = number;
    return pixel;
}

void ig_advance_pixel(const ig_geometry *geometry, ig_pixel *pixel, int64_t count)
{
    for (int i = LAST; i >= 0; i--, count = 1) {
        pixel->at[i] += count;
        if (pixel->at[i] < geometry->axes[i].out) return;
        pixel->at[i] = 0;
    }
    pixel->image++;
}

typedef struct {
    const ig_geometry *geometry;
    const char *padding;
    char *patches;
} filler;

/* For a tap that starts at `source` along `row`, and is not wholly inside. */
static const char *at_edge(filler *f, const char *row, int64_t source)
{
    const int64_t span = f->geometry->span;
    const ig_window_axis *axis = &f->geometry->axes[LAST];
    int64_t bytes = f->geometry->pixel_bytes;
    int64_t first = ig_max(source, 0), end = ig_min(source + span, axis->in);
    if (first >= end) return f->padding;
    char *patch = f->patches;
    f->patches += span * bytes;
    memcpy(patch, f->padding, span * bytes);
    memcpy(patch + (first - source) * bytes, row + first * bytes, (end - first) * bytes);
    return patch;
}

/* Four pointers at a time: with few channels, this loop is a good part of a kernel's work. */
void ig_fill_evenly(const char **out, int64_t count, const char *first, int64_t step)
{
    typedef uintptr_t pair __attribute__((vector_size(2 * sizeof(uintptr_t))));
    const uintptr_t bytes = (uintptr_t)step;
    pair low = {(uintptr_t)first, (uintptr_t)first + bytes}, high = low + 2 * bytes;
    int64_t i = 0;
    for (; i + 4 <= count; i += 4, low += 4 * bytes, high += 4 * bytes) {
        memcpy(out + i, &low, sizeof low);
        memcpy(out + i + 2, &high, sizeof high);
    }
    for (; i < count; i++) out[i] = first + i * step;
}

/* One tap of `count` results that follow one another along the last axis. */
static void fill_run(filler *f, const char *row, int64_t source, int64_t count, const char **out)
{
    const ig_window_axis *axis = &f->geometry->axes[LAST];
    const int64_t stride = axis->stride, in_stride = axis->in_stride;
    int64_t last_inside = axis->in - f->geometry->span, first = 0;
    for (; first < count && source + first * stride < 0; first++)
        out[first] = at_edge(f, row, source + first * stride);
    for (; first < count && source + (count - 1) * stride > last_inside; count--)
        out[count - 1] = at_edge(f, row, source + (count - 1) * stride);
    if (first < count)
        ig_fill_evenly(out + first, count - first, row + (source + first * stride) * in_stride,
                       stride * in_stride);
}

ig_taps ig_fill_taps(const ig_geometry *geometry, int64_t first_pixel, int64_t pixels,
                     const char *padding, char *patches, const char **sources)
{
    const ig_window_axis *depth = &geometry->axes[0], *height = depth + 1, *width = depth + 2;
    filler f = {geometry, padding, patches};
    ig_pixel pixel = ig_pixel_at(geometry, first_pixel);
    for (int64_t done = 0, count = 0; done < pixels; done += count) {
        count = ig_min(pixels - done, width->out - pixel.at[LAST]);
        const char **out = sources + done;
        for (int64_t d = 0; d < depth->taps; d++) {
            for (int64_t h = 0; h < height->taps; h++) {
                int64_t z = ig_source_of(depth, pixel.at[0], d),
                        y = ig_source_of(height, pixel.at[1], h);
                bool inside = z >= 0 && z < depth->in && y >= 0 && y < height->in && width->in;
                int64_t offset = pixel.image * geometry->batch_stride;
                if (inside) offset += z * depth->in_stride + y * height->in_stride;
                for (int64_t w = 0; w < width->taps; w++, out += pixels) {
                    if (inside) {
                        fill_run(&f, geometry->x + offset, ig_source_of(width, pixel.at[LAST], w),
                                 count, out);
                    } else {
                        for (int64_t i = 0; i < count; i++) out[i] = padding;
                    }
                }
            }
        }
        ig_advance_pixel(geometry, &pixel, count);
    }
    return (ig_taps){sources, pixels, depth->taps * height->taps * width->taps};
}
