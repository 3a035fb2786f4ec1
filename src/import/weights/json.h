/* As much of JSON as a safetensors header uses, read in place. The library links no JSON parser.
 * After a fault every call gives a harmless value, and `at` stays where the fault is. */
#ifndef IG_IMPORT_WEIGHTS_JSON_H
#define IG_IMPORT_WEIGHTS_JSON_H

#include "base/arena.h"
#include "base/error.h"

typedef struct {
    const char *at, *end;
    ig_arena *arena; /* for the strings */
    ingot_status status;
} ig_json;

/* Moves past the text if it comes next. */
bool ig_json_take(ig_json *json, const char *text);
/* Moves to the next member within `brackets`, "{}" or "[]"; false after the last. */
bool ig_json_next(ig_json *json, const char *brackets, bool first);
const char *ig_json_string(ig_json *json);
/* A string and its colon. */
const char *ig_json_key(ig_json *json);
/* A whole number that is not negative. */
int64_t ig_json_count(ig_json *json);
/* Whether only white space is left. */
bool ig_json_ends(ig_json *json);

#endif
