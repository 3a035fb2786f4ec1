/* A report of `bench --profile` as files for other programs. Each appears whole or not at all. */
#ifndef CLI_PROFILE_EXPORTS_H
#define CLI_PROFILE_EXPORTS_H

#include "cli/json.h"

typedef ingot_status (*cli_put_fn)(FILE *file, const cJSON *report, ingot_error *error);
ingot_status cli_write_report(const char *path, cli_put_fn put, const cJSON *report,
                              ingot_error *error);
/* In the trace event format that Perfetto and chrome://tracing read. */
ingot_status cli_write_trace(const char *path, const cJSON *report, ingot_error *error);
/* One HTML page that needs nothing else. */
ingot_status cli_write_page(const char *path, const cJSON *report, ingot_error *error);

#endif
