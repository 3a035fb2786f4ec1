#include "import/protobuf.h"

#include <string.h>

enum { MAX_FIELD_NUMBER = (1 << 29) - 1 };

static bool fail(const ig_wire *wire, bool overrun)
{
    if (!wire->fault->at) *wire->fault = (ig_wire_fault){wire->at, overrun};
    return false;
}

static bool read_varint(ig_wire *wire, uint64_t *bits)
{
    *bits = 0;
    for (int shift = 0; shift < 64; shift += 7) {
        if (wire->at == wire->end) return fail(wire, true);
        uint8_t byte = *wire->at++;
        *bits |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80) return true;
    }
    return fail(wire, false);
}

static bool read_fixed(ig_wire *wire, size_t size, uint64_t *bits)
{
    *bits = 0;
    if (ig_wire_size(*wire) < size) return fail(wire, true);
    for (size_t i = 0; i < size; i++) *bits |= (uint64_t)*wire->at++ << 8 * i;
    return true;
}

static bool read_number(ig_wire *wire, ig_wire_type type, uint64_t *bits)
{
    switch (type) {
    case IG_WIRE_VARINT: return read_varint(wire, bits);
    case IG_WIRE_FIXED32: return read_fixed(wire, 4, bits);
    case IG_WIRE_FIXED64: return read_fixed(wire, 8, bits);
    default: return fail(wire, false);
    }
}

ig_wire ig_wire_over(const void *bytes, size_t size, ig_wire_fault *fault)
{
    return (ig_wire){bytes, (const uint8_t *)bytes + size, fault};
}

size_t ig_wire_size(ig_wire wire)
{
    return (size_t)(wire.end - wire.at);
}

void ig_wire_reject(ig_wire wire)
{
    fail(&wire, false);
}

bool ig_wire_next(ig_wire *message, ig_field *field)
{
    uint64_t tag, size;
    if (message->at == message->end || message->fault->at || !read_varint(message, &tag))
        return false;
    if (tag >> 3 == 0 || tag >> 3 > MAX_FIELD_NUMBER) return fail(message, false);
    *field = (ig_field){(uint32_t)(tag >> 3), (ig_wire_type)(tag & 7), 0,
                        ig_wire_over(message->at, 0, message->fault)};
    if (field->type != IG_WIRE_BYTES) return read_number(message, field->type, &field->bits);
    if (!read_varint(message, &size)) return false;
    if (size > ig_wire_size(*message)) return fail(message, true);
    field->payload = ig_wire_over(message->at, (size_t)size, message->fault);
    message->at += size;
    return true;
}

size_t ig_wire_count(ig_wire message, uint32_t number)
{
    size_t count = 0;
    for (ig_field field; ig_wire_next(&message, &field);) count += field.number == number;
    return count;
}

static bool has_type(const ig_field *field, ig_wire_type type)
{
    return field->type == type || fail(&field->payload, false);
}

int64_t ig_field_integer(const ig_field *field)
{
    return has_type(field, IG_WIRE_VARINT) ? (int64_t)field->bits : 0;
}

float ig_field_float(const ig_field *field)
{
    uint32_t bits = has_type(field, IG_WIRE_FIXED32) ? (uint32_t)field->bits : 0;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

ig_wire ig_field_bytes(const ig_field *field)
{
    has_type(field, IG_WIRE_BYTES);
    return field->payload;
}

ig_repeated ig_repeated_in(ig_wire message, uint32_t number, ig_wire_type type)
{
    return (ig_repeated){.message = message, .number = number, .type = type};
}

bool ig_repeated_next(ig_repeated *numbers, uint64_t *bits)
{
    while (numbers->packed.at == numbers->packed.end) {
        ig_field field;
        if (!ig_wire_next(&numbers->message, &field)) return false;
        if (field.number != numbers->number) continue;
        *bits = field.bits;
        if (field.type != IG_WIRE_BYTES) return has_type(&field, numbers->type);
        numbers->packed = field.payload;
    }
    return read_number(&numbers->packed, numbers->type, bits);
}

size_t ig_repeated_count(ig_repeated numbers)
{
    size_t count = 0;
    for (uint64_t bits; ig_repeated_next(&numbers, &bits);) count++;
    return count;
}
