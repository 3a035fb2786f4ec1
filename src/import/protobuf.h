/* Reads protobuf's wire format in place. It never leaves the bytes that it was given, allocates
 * nothing and does not recurse: the caller opens each nested message that it wants.
 *
 * The readers of one file share its first fault. From then on they find no more fields. */
#ifndef IG_IMPORT_PROTOBUF_H
#define IG_IMPORT_PROTOBUF_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    IG_WIRE_VARINT = 0,
    IG_WIRE_FIXED64 = 1,
    IG_WIRE_BYTES = 2,
    IG_WIRE_FIXED32 = 5
} ig_wire_type;

typedef struct {
    const uint8_t *at; /* NULL while there is no fault */
    bool overrun;      /* a field runs past the end of its message; else it is malformed */
} ig_wire_fault;

/* What is left of a message. */
typedef struct {
    const uint8_t *at, *end;
    ig_wire_fault *fault;
} ig_wire;

typedef struct {
    uint32_t number;
    ig_wire_type type;
    uint64_t bits;   /* of a varint or a fixed field */
    ig_wire payload; /* empty unless the field holds bytes */
} ig_field;

ig_wire ig_wire_over(const void *bytes, size_t size, ig_wire_fault *fault);
size_t ig_wire_size(ig_wire wire);
/* For what the schema forbids. */
void ig_wire_reject(ig_wire wire);
/* False at the end, and after a fault. */
bool ig_wire_next(ig_wire *message, ig_field *field);
size_t ig_wire_count(ig_wire message, uint32_t number);

/* A field of another wire type is a fault, and reads as zero or empty. */
int64_t ig_field_integer(const ig_field *field);
float ig_field_float(const ig_field *field);
ig_wire ig_field_bytes(const ig_field *field);

/* The numbers of a repeated field, whether packed, unpacked or both. */
typedef struct {
    ig_wire message, packed;
    uint32_t number;
    ig_wire_type type;
} ig_repeated;

ig_repeated ig_repeated_in(ig_wire message, uint32_t number, ig_wire_type type);
bool ig_repeated_next(ig_repeated *numbers, uint64_t *bits);
size_t ig_repeated_count(ig_repeated numbers);

#endif
