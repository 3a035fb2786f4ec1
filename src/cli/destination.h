/* The files and folders that options name. Each is checked before the work, since a build can take
 * minutes. */
#ifndef CLI_DESTINATION_H
#define CLI_DESTINATION_H

#include "session.h"

ingot_status cli_check_file_path(const char *flag, const char *path, const char *model,
                                 ingot_error *error);
/* The folder and its parents need not exist yet. */
ingot_status cli_check_output_folder(const char *folder, ingot_error *error);
/* Writes FOLDER/output_N.npy for all the tensors, or for none. */
ingot_status cli_write_outputs(const char *folder, const cli_port *outputs, size_t count,
                               ingot_error *error);

#endif
