#include "lists.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool copy_part(char *to, size_t room, const char *start, const char *end)
{
    return (size_t)snprintf(to, room, "%.*s", (int)(end - start), start) < room;
}

ingot_status trt_next_entry(const char **list, trt_entry *entry, ingot_error *error)
{
    const char *start = *list, *quote = *start == '\'' ? strchr(start + 1, '\'') : NULL;
    const char *end = strchrnul(quote ? quote : start, ',');
    const char *colon = quote ? quote + 1 : memrchr(start, ':', (size_t)(end - start));
    *list = *end ? end + 1 : NULL;
    if (colon && colon > start && *colon == ':' &&
        copy_part(entry->name, sizeof entry->name, quote ? start + 1 : start,
                  quote ? quote : colon) &&
        copy_part(entry->value, sizeof entry->value, colon + 1, end))
        return INGOT_OK;
    return CLI_FAIL(error, "'%.*s' is not NAME:VALUE", (int)(end - start), start);
}

static bool matches(const char *pattern, const char *name)
{
    const char *star = strchr(pattern, '*');
    if (!star) return strcmp(pattern, name) == 0;
    size_t head = (size_t)(star - pattern), tail = strlen(star + 1), length = strlen(name);
    return head + tail <= length && strncmp(pattern, name, head) == 0 &&
           strcmp(star + 1, name + length - tail) == 0;
}

ingot_status trt_find_entry(const char *list, const char *name, trt_entry *entry,
                            ingot_error *error)
{
    *entry->name = '\0';
    for (trt_entry next; list;) {
        CLI_TRY(trt_next_entry(&list, &next, error));
        if (!matches(next.name, name)) continue;
        *entry = next;
        if (strcmp(next.name, name) == 0) break;
    }
    return INGOT_OK;
}

ingot_status trt_check_names(const char *flag, const char *list, const cli_port *ports,
                             size_t count, ingot_error *error)
{
    for (trt_entry entry; list;) {
        if (trt_next_entry(&list, &entry, error) != INGOT_OK)
            return CLI_FAIL(error, "%s: %s", flag, error->message);
        size_t i = 0;
        while (i < count && !matches(entry.name, ports[i].info.name)) i++;
        if (i < count) continue;
        cli_error_set(error, "%s names '%s', but the model has only", flag, entry.name);
        for (i = 0; i < count; i++)
            cli_error_append(error, "%s '%s'", i ? "," : "", ports[i].info.name);
        return INGOT_INVALID_ARGUMENT;
    }
    return INGOT_OK;
}

ingot_status trt_find_shape(const char *list, const char *name, ingot_shape *shape, bool *found,
                            ingot_error *error)
{
    trt_entry entry;
    CLI_TRY(trt_find_entry(list, name, &entry, error));
    if (!*entry.name) return INGOT_OK;
    *found = true;
    *shape = (ingot_shape){0};
    if (!*entry.value || strcmp(entry.value, "scalar") == 0) return INGOT_OK;
    for (const char *at = entry.value;
         shape->rank < INGOT_MAX_RANK && cli_read_count(&at, &shape->dims[shape->rank++]);) {
        if (!*at) return INGOT_OK;
        if (*at++ != 'x') break;
    }
    return CLI_FAIL(error, "the shape of '%s' is '%s', and not such as 1x3x224x224", name,
                    entry.value);
}

bool trt_read_number(const char **text, double *number)
{
    char *end;
    *number = strtod(*text, &end);
    bool valid = end != *text && isfinite(*number);
    *text = end;
    return valid;
}
