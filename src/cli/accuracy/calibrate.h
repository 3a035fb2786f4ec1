/* --calibrate: from the arguments to a calibration in the build options, and its report. */
#ifndef CLI_ACCURACY_CALIBRATE_H
#define CLI_ACCURACY_CALIBRATE_H

#include "cli/session.h"

ingot_status cli_calibrate(cli_session *session, ingot_error *error);
void cli_json_add_calibration(cJSON *report, const ingot_calibration *calibration);

#endif
