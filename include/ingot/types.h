/* Status codes, element types and shapes. */
#ifndef INGOT_TYPES_H
#define INGOT_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define INGOT_API extern "C" __attribute__((visibility("default")))
#else
#define INGOT_API __attribute__((visibility("default")))
#endif

#define INGOT_MAX_RANK 8
/* A dimension whose size is not known until a context has its input shapes. */
#define INGOT_DYNAMIC (-1)

typedef enum {
    INGOT_OK = 0,
    INGOT_INVALID_ARGUMENT = 1, /* a name, shape, type or option that does not fit */
    INGOT_INVALID_FILE = 2,     /* not a model or an engine, or a damaged one */
    INGOT_UNSUPPORTED = 3,      /* valid, but beyond what Ingot does */
    INGOT_IO_ERROR = 4,
    INGOT_OUT_OF_MEMORY = 5, /* of the host or of the device */
    INGOT_UNAVAILABLE = 6,   /* no such device, driver or kernel compiler */
    INGOT_DEVICE_ERROR = 7,
    INGOT_CANCELLED = 8,
    INGOT_INTERNAL = 9 /* a fault in Ingot */
} ingot_status;

typedef struct {
    ingot_status status;
    char message[4092];
} ingot_error;

/* The numbers are ONNX's. */
typedef enum {
    INGOT_NO_DTYPE = 0,
    INGOT_FLOAT32 = 1,
    INGOT_UINT8 = 2,
    INGOT_INT8 = 3,
    INGOT_UINT16 = 4,
    INGOT_INT16 = 5,
    INGOT_INT32 = 6,
    INGOT_INT64 = 7,
    INGOT_BOOL = 9,
    INGOT_FLOAT16 = 10,
    INGOT_FLOAT64 = 11,
    INGOT_UINT32 = 12,
    INGOT_UINT64 = 13,
    INGOT_BFLOAT16 = 16
} ingot_dtype;

typedef struct {
    int rank;
    int64_t dims[INGOT_MAX_RANK];
} ingot_shape;

/* The least, the most usual and the greatest shape of an input. */
typedef struct {
    ingot_shape min, opt, max;
} ingot_shape_range;

/* An input or an output. Its elements are dense and in row-major order. */
typedef struct {
    const char *name;
    ingot_dtype dtype;
    ingot_shape shape;
    /* For a dynamic dimension its name or formula, such as "batch" or "2*height"; else NULL. */
    const char *dim_names[INGOT_MAX_RANK];
} ingot_tensor_info;

/* Such as "0.1.0". */
INGOT_API const char *ingot_version(void);
/* NumPy's spelling, such as "float32"; "unknown" for a number that is no type. */
INGOT_API const char *ingot_dtype_name(ingot_dtype dtype);
/* Bytes an element; 0 for a number that is no type. */
INGOT_API size_t ingot_dtype_size(ingot_dtype dtype);

#endif
