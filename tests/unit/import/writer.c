#include "writer.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static void put_varint(ig_text *message, uint64_t bits)
{
    do {
        uint8_t byte = (bits & 0x7F) | (bits > 0x7F ? 0x80 : 0);
        ig_text_append(message, &byte, 1);
        bits >>= 7;
    } while (bits);
}

void put_integer(ig_text *message, int field, int64_t value)
{
    put_varint(message, (uint64_t)field << 3);
    put_varint(message, (uint64_t)value);
}

void put_float(ig_text *message, int field, float value)
{
    put_varint(message, (uint64_t)field << 3 | 5);
    ig_text_append(message, &value, sizeof value);
}

void put_bytes(ig_text *message, int field, const void *bytes, size_t size)
{
    put_varint(message, (uint64_t)field << 3 | 2);
    put_varint(message, size);
    ig_text_append(message, bytes, size);
}

void put_string(ig_text *message, int field, const char *text)
{
    put_bytes(message, field, text, strlen(text));
}

void put_message(ig_text *message, int field, ig_text inner)
{
    put_bytes(message, field, ig_text_string(&inner), inner.size);
    ig_text_free(&inner);
}

/* Moves past a word, and returns its length. */
static size_t take_word(const char **list)
{
    size_t length = strcspn(*list, " ");
    *list += length + strspn(*list + length, " ");
    return length;
}

void add_input(ig_text *graph, const char *name, const char *dims)
{
    ig_text shape = {0}, tensor = {0}, type = {0}, port = {0};
    for (const char *word = dims; *word; word = dims) {
        ig_text dim = {0};
        size_t length = take_word(&dims);
        if (isdigit(*word))
            put_integer(&dim, 1, strtoll(word, NULL, 10));
        else
            put_bytes(&dim, 2, word, length);
        put_message(&shape, 1, dim);
    }
    put_integer(&tensor, 1, INGOT_FLOAT32);
    put_message(&tensor, 2, shape);
    put_message(&type, 1, tensor);
    put_string(&port, 1, name);
    put_message(&port, 2, type);
    put_message(graph, GRAPH_INPUT, port);
}

void add_output(ig_text *graph, const char *name)
{
    ig_text port = {0};
    put_string(&port, 1, name);
    put_message(graph, GRAPH_OUTPUT, port);
}

ig_text vector_header(const char *name, ingot_dtype dtype, int count)
{
    ig_text tensor = {0};
    if (count >= 0) put_integer(&tensor, 1, count);
    put_integer(&tensor, 2, dtype);
    put_string(&tensor, 8, name);
    return tensor;
}

void add_integers(ig_text *graph, const char *name, int rank, const char *values)
{
    int count = 0;
    for (const char *rest = values; take_word(&rest);) count++;
    ig_text tensor = vector_header(name, INGOT_INT64, rank ? count : -1);
    for (; *values; take_word(&values)) put_integer(&tensor, 7, strtoll(values, NULL, 10));
    put_message(graph, GRAPH_INITIALIZER, tensor);
}

void add_node(ig_text *graph, const char *op_type, const char *inputs, const char *output, int axis)
{
    ig_text node = {0}, attribute = {0};
    for (const char *word = inputs; *word; word = inputs)
        put_bytes(&node, 1, word, take_word(&inputs));
    put_string(&node, 2, output);
    put_string(&node, 4, op_type);
    if (axis >= 0) {
        put_string(&attribute, 1, "axis");
        put_integer(&attribute, 3, axis);
        put_integer(&attribute, 20, 2);
        put_message(&node, 5, attribute);
    }
    put_message(graph, GRAPH_NODE, node);
}

ig_text model_of(ig_text graph)
{
    ig_text model = {0}, opset = {0};
    put_integer(&model, 1, 8);
    put_message(&model, 7, graph);
    put_integer(&opset, 2, 17);
    put_message(&model, 8, opset);
    return model;
}
