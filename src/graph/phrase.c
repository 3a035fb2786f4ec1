#include "graph/phrase.h"

#include "graph/dump.h"

#include <inttypes.h>
#include <stdio.h>

static ig_phrase take(ig_text *text)
{
    ig_phrase phrase;
    size_t length =
        text->size < sizeof phrase.text ? text->size : sizeof phrase.text - sizeof "...";
    const char *string = ig_text_string(text);
    while (length > 0 && (string[length] & 0xC0) == 0x80) length--; /* keep UTF-8 whole */
    snprintf(phrase.text, sizeof phrase.text, "%.*s%s", (int)length, string,
             length < text->size ? "..." : "");
    ig_text_free(text);
    return phrase;
}

ig_phrase ig_dim_phrase(const ig_dims *pool, ig_dim dim)
{
    ig_text text = {0};
    ig_dim_print(pool, dim, &text);
    return take(&text);
}

ig_phrase ig_shape_phrase(const ig_dims *pool, const ig_type *type)
{
    ig_text text = {0};
    ig_dump_shape(pool, type, &text);
    return take(&text);
}

ig_phrase ig_origin_phrase(const ig_graph *graph, ig_origin origin)
{
    ig_text text = {0};
    ig_dump_origin(graph, origin, &text);
    return take(&text);
}

ig_phrase ig_sizes_phrase(const int64_t *sizes, int rank)
{
    ig_text text = {0};
    ig_text_printf(&text, "[");
    for (int axis = 0; axis < rank; axis++)
        ig_text_printf(&text, "%s%" PRId64, axis ? ", " : "", sizes[axis]);
    ig_text_printf(&text, "]");
    return take(&text);
}

void ig_blame_origin(ingot_error *error, const ig_graph *graph, ig_origin origin)
{
    if (origin.count > 0) ig_error_prefix(error, "%s", ig_origin_phrase(graph, origin).text);
}
