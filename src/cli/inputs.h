/* Gives the session's inputs their shapes and values. */
#ifndef CLI_INPUTS_H
#define CLI_INPUTS_H

#include "session.h"

ingot_status cli_apply_shape_options(cli_session *session, ingot_error *error);
/* Reads the files given, and checks their types and shapes. */
ingot_status cli_read_inputs(cli_session *session, bool all_needed, ingot_error *error);

/* Gives each dynamic dimension the size that its name has in another input; failing that, the opt
 * size of the engine's first profile; failing that, a first dimension gets 1. The others stay
 * dynamic. */
void cli_assume_usual_shapes(cli_session *session);
void cli_note_assumed_shapes(const cli_session *session);
bool cli_is_dynamic(const ingot_shape *shape);

#endif
