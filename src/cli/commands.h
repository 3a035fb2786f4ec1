/* The commands. Each gets a session with nothing open yet, which the caller closes. */
#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H

#include "session.h"

ingot_status cli_build(cli_session *session, ingot_error *error);
ingot_status cli_refit(cli_session *session, ingot_error *error);
ingot_status cli_run(cli_session *session, ingot_error *error);
ingot_status cli_bench(cli_session *session, ingot_error *error);
ingot_status cli_inspect(cli_session *session, ingot_error *error);
ingot_status cli_verify(cli_session *session, ingot_error *error);
/* Detects, segments or classifies, as the arguments say. */
ingot_status cli_see(cli_session *session, ingot_error *error);
ingot_status cli_doctor(cli_session *session, ingot_error *error);

/* As .npy files, with bfloat16 widened. The context may not run again. */
ingot_status cli_save_outputs(cli_session *session, const char *folder, ingot_error *error);

#endif
