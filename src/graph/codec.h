/* The encoding of a graph's parts. One routine both writes and reads each, so they cannot disagree.
 *
 * Numbers are LEB128, zigzagged if signed; floats are their bits as a number. Text is a length and
 * bytes. An enum is its name, so that its order in C may change. A graph is:
 *   the magic, the version in 4 bytes and the size of the structure in 8, little-endian;
 *   the structure: pool, sources, metadata, guards, buffers, nodes, inputs, outputs and names;
 *   zeroes up to a multiple of IG_BLOB_ALIGNMENT, and the constants, each aligned likewise.
 * Values are numbered from 1, in the order in which their definitions end. */
#ifndef IG_GRAPH_CODEC_H
#define IG_GRAPH_CODEC_H

#include "graph/attributes.h"
#include "graph/dims_pool.h"

#define IG_GRAPH_MAGIC "IGIR"
enum { IG_GRAPH_VERSION = 1, IG_GRAPH_HEADER_BYTES = 16 };

/* After a fault, reading gives zeroes and empty texts. */
typedef struct {
    ig_text *out;            /* NULL when reading */
    const uint8_t *at, *end; /* what is left to read */
    ig_arena *arena;         /* for what is read */
    const ig_dims *pool;     /* handles that are read are checked against it */
    ingot_status status;
    const char *problem;
} ig_codec;

void ig_codec_fail(ig_codec *c, const char *problem);
/* Zeroed memory of the codec's arena. NULL after any fault. */
void *ig_codec_alloc(ig_codec *c, size_t count, size_t size);

/* Each writes `value` and returns it, or ignores it and returns what it reads. */
uint64_t ig_code_number(ig_codec *c, uint64_t value, uint64_t most);
int64_t ig_code_signed(ig_codec *c, int64_t value);
/* Of items that take a byte or more each, so it is bounded by what is left to read. */
int ig_code_count(ig_codec *c, int value);
const char *ig_code_text(ig_codec *c, const char *value);
int ig_code_enum(ig_codec *c, int value, const ig_enum *names);
ig_dim ig_code_dim(ig_codec *c, ig_dim value);

/* These work in place; start a read from zeroes. */
void ig_code_dims(ig_codec *c, ig_dim *dims, size_t count);
/* Of a symbol it codes only the kind. */
void ig_code_formula(ig_codec *c, ig_dim_formula *formula);
void ig_code_type(ig_codec *c, ig_type *type);
void ig_code_place(ig_codec *c, ig_place *place, int rank);
void ig_code_guard(ig_codec *c, ig_guard *guard);
void ig_code_buffer(ig_codec *c, ig_buffer *buffer);
/* The origin, the programs, and the attributes of every op but const and dims. */
void ig_code_attributes(ig_codec *c, ig_node *node);

#endif
