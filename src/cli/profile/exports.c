#include "cli/profile/exports.h"

#include "base/file.h"
#include "cli/console.h"

#include <stdlib.h>
#include <string.h>

extern const char cli_profile_page[];

static void add_copy(cJSON *parent, const char *key, const cJSON *item)
{
    cli_json_add(parent, key, cJSON_Duplicate(item, true));
}

/* The layers were timed alone, so the trace lays them end to end. */
static ingot_status put_trace(FILE *file, const cJSON *report, ingot_error *error)
{
    cJSON *trace = cli_json_begin(), *events = cJSON_AddArrayToObject(trace, "traceEvents");
    const cJSON *layers = cJSON_GetObjectItem(report, "layers");
    double start = 0;
    for (const cJSON *layer = layers ? layers->child : NULL; layer; layer = layer->next) {
        double microseconds = 1e3 * cJSON_GetNumberValue(cJSON_GetObjectItem(layer, "ms"));
        cJSON *event = cli_json_add(events, NULL, cJSON_CreateObject());
        add_copy(event, "name", cJSON_GetObjectItem(layer, "nodes"));
        add_copy(event, "cat", cJSON_GetObjectItem(layer, "kind"));
        cli_json_add_text(event, "ph", "X");
        cJSON_AddNumberToObject(event, "pid", 1);
        cJSON_AddNumberToObject(event, "tid", 1);
        cJSON_AddNumberToObject(event, "ts", start);
        cJSON_AddNumberToObject(event, "dur", microseconds);
        add_copy(event, "args", layer);
        start += microseconds;
    }
    ingot_status status = cli_json_write(file, trace, error);
    cJSON_Delete(trace);
    return status;
}

/* The report is the page's only variable part. With no '<' in it, no name can end its element. */
static ingot_status put_page(FILE *file, const cJSON *report, ingot_error *error)
{
    static const char slot[] = "REPORT";
    char *json = cJSON_PrintUnformatted(report);
    if (!json) return CLI_NO_MEMORY(error);
    const char *at = strstr(cli_profile_page, slot);
    fwrite(cli_profile_page, 1, (size_t)(at - cli_profile_page), file);
    for (const char *c = json; *c; c++) {
        if (*c == '<')
            fputs("\\u003c", file);
        else
            fputc(*c, file);
    }
    fputs(at + strlen(slot), file);
    free(json);
    return INGOT_OK;
}

ingot_status cli_write_report(const char *path, cli_put_fn put, const cJSON *report,
                              ingot_error *error)
{
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    if (!stream) return CLI_NO_MEMORY(error);
    ingot_status status = put(stream, report, error);
    bool failed = ferror(stream);
    if (fclose(stream) != 0 || failed || !text) status = CLI_NO_MEMORY(error);
    cli_hold_interrupts();
    if (status == INGOT_OK) status = ig_file_write(path, &(ig_bytes){text, size}, 1, false, error);
    cli_release_interrupts();
    free(text);
    return status;
}

ingot_status cli_write_trace(const char *path, const cJSON *report, ingot_error *error)
{
    return cli_write_report(path, put_trace, report, error);
}

ingot_status cli_write_page(const char *path, const cJSON *report, ingot_error *error)
{
    return cli_write_report(path, put_page, report, error);
}
