/* Writes small ONNX models for the tests. A call that takes a message by value frees it. */
#ifndef IG_TESTS_IMPORT_WRITER_H
#define IG_TESTS_IMPORT_WRITER_H

#include "base/text.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { GRAPH_NODE = 1, GRAPH_INITIALIZER = 5, GRAPH_INPUT = 11, GRAPH_OUTPUT = 12 };

void put_integer(ig_text *message, int field, int64_t value);
void put_float(ig_text *message, int field, float value);
void put_bytes(ig_text *message, int field, const void *bytes, size_t size);
void put_string(ig_text *message, int field, const char *text);
void put_message(ig_text *message, int field, ig_text inner);

/* Lists are words between spaces. A dimension is a number or a name. */
void add_input(ig_text *graph, const char *name, const char *dims);
void add_output(ig_text *graph, const char *name);
/* An INT64 vector, or a scalar if `rank` is 0. */
void add_integers(ig_text *graph, const char *name, int rank, const char *values);
/* `axis` is the attribute of that name, unless it is negative. */
void add_node(ig_text *graph, const char *op_type, const char *inputs, const char *output,
              int axis);
/* A tensor without its data; a scalar for a negative count. */
ig_text vector_header(const char *name, ingot_dtype dtype, int count);
ig_text model_of(ig_text graph);

#endif
