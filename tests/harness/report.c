#include "harness/harness.h"

#include "graph/dump.h"

#include <stdio.h>

static atomic_size_t passed, failed;

void report_pass(void)
{
    passed++;
}

void describe_trial(const variant *v, const step_trials *step, const trial *tactic, ig_text *out)
{
    ig_text_printf(out, "%s", v->name);
    if (step) {
        const ig_node *node = step->step->node;
        ig_text_printf(out, ", step %td (%s ", step - v->steps, ig_op_name(node->op));
        ig_dump_shape(v->placed->dims, &node->outputs[0]->type, out);
        ig_text_printf(out, ")");
    }
    if (tactic) ig_text_printf(out, ", %s", tactic->info.name);
}

void report_failure(const variant *v, const step_trials *step, const trial *tactic,
                    const char *problem)
{
    failed++;
    ig_text name = {0};
    describe_trial(v, step, tactic, &name);
    printf("FAIL %s: %.600s\n", ig_text_string(&name), problem);
    fflush(stdout);
    ig_text_free(&name);
}

bool report_totals(void)
{
    if (device_is_lost()) puts("the device faulted, so the remaining tactics were not run");
    printf("%zu passed, %zu failed\n", passed, failed);
    return passed > 0 && failed == 0;
}
