#include "json.h"

#include "console.h"
#include "text.h"

#include <stdlib.h>

static bool ran_out_of_memory;

static void *allocate(size_t bytes)
{
    void *memory = malloc(bytes);
    ran_out_of_memory |= !memory;
    return memory;
}

cJSON *cli_json_begin(void)
{
    cJSON_InitHooks(&(cJSON_Hooks){allocate, free});
    return cJSON_CreateObject();
}

ingot_status cli_json_write(FILE *file, const cJSON *report, ingot_error *error)
{
    char *line = cJSON_PrintUnformatted(report);
    bool whole = line && !ran_out_of_memory;
    if (whole) fprintf(file, "%s\n", line);
    free(line);
    return whole ? INGOT_OK : CLI_NO_MEMORY(error);
}

ingot_status cli_json_print(cJSON *report, ingot_error *error)
{
    ingot_status status = cli_json_write(stdout, report, error);
    cJSON_Delete(report);
    return status;
}

static char *valid_copy(const char *text)
{
    char *copy = NULL;
    size_t size;
    FILE *stream = open_memstream(&copy, &size);
    if (stream) cli_write_text(stream, text, CLI_FOR_JSON);
    ran_out_of_memory |= !stream || fclose(stream) != 0 || !copy;
    return copy;
}

cJSON *cli_json_add(cJSON *parent, const char *key, cJSON *item)
{
    char *valid_key = key ? valid_copy(key) : NULL;
    bool added =
        key ? cJSON_AddItemToObject(parent, valid_key, item) : cJSON_AddItemToArray(parent, item);
    free(valid_key);
    if (!added) cJSON_Delete(item);
    return added ? item : NULL;
}

void cli_json_add_text(cJSON *parent, const char *key, const char *text)
{
    char *valid = valid_copy(text);
    if (valid) cli_json_add(parent, key, cJSON_CreateString(valid));
    free(valid);
}

void cli_json_add_shape(cJSON *parent, const char *key, const ingot_shape *shape,
                        const char *const *dim_names)
{
    cJSON *dims = cli_json_add(parent, key, cJSON_CreateArray());
    for (int axis = 0; axis < shape->rank; axis++) {
        if (shape->dims[axis] == INGOT_DYNAMIC && dim_names && dim_names[axis])
            cli_json_add_text(dims, NULL, dim_names[axis]);
        else
            cli_json_add(dims, NULL, cJSON_CreateNumber((double)shape->dims[axis]));
    }
}

cJSON *cli_json_add_tensor(cJSON *array, const ingot_tensor_info *tensor)
{
    cJSON *entry = cli_json_add(array, NULL, cJSON_CreateObject());
    cli_json_add_text(entry, "name", tensor->name);
    cli_json_add_text(entry, "dtype", ingot_dtype_name(tensor->dtype));
    cli_json_add_shape(entry, "shape", &tensor->shape, tensor->dim_names);
    return entry;
}
