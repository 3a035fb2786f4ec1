/* Choosing a device, and memory on it. */
#ifndef IG_ENGINE_DEVICE_H
#define IG_ENGINE_DEVICE_H

#include "backend/backend.h"
#include "engine/options.h"

/* Whether a device will do. With INGOT_UNAVAILABLE from a GPU, "auto" goes on to the CPU. */
typedef ingot_status (*ig_device_check)(ig_device *device, void *user, ingot_error *error);

ingot_status ig_choose_device(const ingot_options *options, ig_device_check check, void *user,
                              ig_device **out, ingot_error *error);
ig_device *ig_device_retain(ig_device *device);
/* The last owner closes it. */
void ig_device_release(ig_device *device);
/* An ig_device_check: whether plans can be built for the device. */
ingot_status ig_can_build(ig_device *device, void *unused, ingot_error *error);

/* Device memory that only grows. Start from zeroes. */
typedef struct {
    uint8_t *data;
    size_t size;
} ig_area;

/* Growing drops the contents, so nothing may be using them. */
ingot_status ig_area_reserve(ig_device *device, ig_area *area, size_t size, ingot_error *error);
void ig_area_free(ig_device *device, ig_area *area);

/* On the default stream, and waits for it. */
ingot_status ig_copy_now(ig_device *device, void *to, const void *from, size_t bytes,
                         ig_copy_kind kind, ingot_error *error);

#endif
