#include "engine/rig.h"

#include "engine/range.h"
#include "engine/step.h"

#include <stdlib.h>

enum { PATTERN_BYTES = 256 << 10 };

/* Gives each buffer of the values from `first` to `end` its own part of `memory`, and returns the
 * bytes that takes. With NULL `tensors` it only measures. */
static size_t lay_out(const ig_rig *rig, const ig_step *step, int first, int end, uint8_t *memory,
                      ig_tensor *tensors)
{
    size_t used = 0, start = 0;
    for (int i = first, last_buffer = -1; i < end; i++) {
        int buffer = ig_step_buffer(step, i);
        if (buffer >= 0 && buffer != last_buffer) {
            start = used;
            used += ig_aligned(rig->dim_values[step->graph->buffers[buffer].bytes]);
            last_buffer = buffer;
        }
        if (tensors)
            tensors[i] = ig_tensor_placed(ig_step_value(step, i), rig->dim_values,
                                          buffer < 0 ? NULL : memory + start);
    }
    return used;
}

void ig_rig_expect(ig_rig *rig, const ig_step *step)
{
    int inputs = step->node->input_count;
    size_t read = lay_out(rig, step, 0, inputs, NULL, NULL);
    size_t written = lay_out(rig, step, inputs, ig_step_value_count(step), NULL, NULL);
    if (read > rig->read_bytes) rig->read_bytes = read;
    if (written > rig->written_bytes) rig->written_bytes = written;
}

/* A chip draws less power, and so runs faster, on zeroes than on real data. These words are normal
 * numbers under 2, of either sign, whichever float type they are read as. */
static void make_pattern(uint16_t *words, size_t count)
{
    uint32_t state = 1;
    for (size_t i = 0; i < count; i++) {
        state = state * 1664525U + 1013904223U;
        words[i] = (uint16_t)((state >> 16 & 0x83FF) | 0x3C00);
    }
}

static ingot_status fill(ig_device *device, ig_area area, ingot_error *error)
{
    size_t filled = area.size < PATTERN_BYTES ? area.size : PATTERN_BYTES;
    uint16_t *pattern = malloc(PATTERN_BYTES);
    if (!pattern) return IG_NO_MEMORY(error);
    make_pattern(pattern, PATTERN_BYTES / sizeof *pattern);
    ingot_status status = ig_copy_now(device, area.data, pattern, filled, IG_TO_DEVICE, error);
    free(pattern);
    for (; status == INGOT_OK && filled < area.size; filled *= 2) {
        size_t bytes = area.size - filled < filled ? area.size - filled : filled;
        status = ig_copy_now(device, area.data + filled, area.data, bytes, IG_ON_DEVICE, error);
    }
    return status;
}

ingot_status ig_rig_allocate(ig_rig *rig, ingot_error *error)
{
    IG_TRY(ig_area_reserve(rig->device, &rig->read, rig->read_bytes, error));
    IG_TRY(ig_area_reserve(rig->device, &rig->written, rig->written_bytes, error));
    IG_TRY(fill(rig->device, rig->read, error));
    /* On a CPU, the first tactic would otherwise pay for the pages. */
    return fill(rig->device, rig->written, error);
}

void ig_rig_tensors(const ig_rig *rig, const ig_step *step, ig_tensor *tensors)
{
    int inputs = step->node->input_count;
    lay_out(rig, step, 0, inputs, rig->read.data, tensors);
    lay_out(rig, step, inputs, ig_step_value_count(step), rig->written.data, tensors);
}

void ig_rig_free(ig_rig *rig)
{
    ig_area_free(rig->device, &rig->read);
    ig_area_free(rig->device, &rig->written);
}
