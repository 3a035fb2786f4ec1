/* What the files of the Darknet importer share. Errors go to the builder. */
#ifndef IG_IMPORT_DARKNET_NETWORK_H
#define IG_IMPORT_DARKNET_NETWORK_H

#include "graph/expr.h"
#include "import/darknet/config.h"

enum { IG_DARKNET_MOST = 1 << 16 }; /* of any size or count in a .cfg */

typedef struct {
    ig_builder b;
    ig_arena scratch;
    ig_cfg cfg;
    int64_t width, height;

    const ig_cfg_section *section; /* the one being read */
    size_t layer;                  /* its number */
    size_t blamed_line;            /* of the first error, if that is not the section's */
    ig_value *input, **layers;     /* NULL for a [yolo] */
    ig_value **heads;
    int head_count;
    float distance_power; /* of the last head's NMS */

    ig_blob *weights;
    double weights_end; /* in bytes, of those taken so far; it may pass the file's */
    const ig_cfg_section *first_without_weights, *last_with_weights;
} ig_darknet;

/* ---- network.c ---- */

ingot_status ig_darknet_build(ig_darknet *net, ingot_error *error);
/* The output of the layer before. */
ig_value *ig_darknet_previous(ig_darknet *net);
/* The outputs of the layers that the key lists, in the scratch arena; none on failure. */
int ig_darknet_listed_layers(ig_darknet *net, const char *key, ig_value ***layers);
/* The next floats of the file. */
ig_value *ig_darknet_take_weights(ig_darknet *net, const char *name, int rank, const int64_t *dims);

/* ---- keys.c: of the current section ---- */

/* Blames the key's line, or the section's if it has no such key. Returns the placeholder. */
IG_PRINTF(4)
ig_value *ig_darknet_fail(ig_darknet *net, ingot_status status, const char *key, const char *format,
                          ...);
/* Within `least` and IG_DARKNET_MOST, even on failure. An `otherwise` below `least` requires it. */
int64_t ig_darknet_whole(ig_darknet *net, const char *key, int64_t otherwise, int64_t least);
double ig_darknet_real(ig_darknet *net, const char *key, double otherwise);
const char *ig_darknet_word(const ig_darknet *net, const char *key, const char *otherwise);
/* In the scratch arena. Returns their count: 0 if there is no such key, or on failure. */
size_t ig_darknet_list(ig_darknet *net, const char *key, bool whole, double **numbers);
/* Fails on a key that would change the results, and that Ingot does not implement. */
void ig_darknet_check_keys(ig_darknet *net, const char *section_kind);

/* ---- layers.c and yolo.c ---- */

/* NULL for a [yolo]. */
ig_value *ig_darknet_add_layer(ig_darknet *net);
/* Adds rows [N, boxes, 5 + classes] to the heads. */
ig_value *ig_darknet_add_head(ig_darknet *net);

static inline int64_t ig_darknet_size(const ig_darknet *net, const ig_value *x, int axis)
{
    return ig_dim_const_or(net->b.dims, x->type.dims[axis], 0);
}

#endif
