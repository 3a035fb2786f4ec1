/* Activations become one instruction, near misses do not, and both keep their values. */
#include "support.h"

#include "backend/cpu/interpreter/interpret.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_INSTRS = 32, POINTS = 37 };

/* From postfix words: x, numbers, and the names of scalar ops. */
static ig_program parse(const char *text, ig_instr *instrs)
{
    ig_reg stack[MOST_INSTRS] = {0};
    int count = 1, depth = 0;
    instrs[0] = (ig_instr){.op = IG_ACC, .type = INGOT_FLOAT32};
    char words[128], *rest = NULL;
    strncpy(words, text, sizeof words - 1);
    words[sizeof words - 1] = 0;
    for (char *word = strtok_r(words, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
        if (strcmp(word, "x") == 0) {
            stack[depth++] = 0;
            continue;
        }
        ig_instr instr = {.type = INGOT_FLOAT32, .constant.real = strtof(word, NULL)};
        for (ig_scalar_op op = IG_CAST; op < IG_SCALAR_OP_COUNT; op++) {
            if (strcmp(word, ig_scalar_op_name(op)) != 0) continue;
            instr.op = op;
            instr.arg_count = op == IG_SELECT ? 3 : op >= IG_ADD ? 2 : 1;
        }
        if (ig_scalar_op_compares(instr.op)) instr.type = INGOT_BOOL;
        depth -= instr.arg_count;
        memcpy(instr.args, stack + depth, instr.arg_count * sizeof *stack);
        stack[depth++] = (ig_reg)count;
        instrs[count++] = instr;
    }
    return (ig_program){instrs, count};
}

static double reference(ig_program program, float x)
{
    ig_scalar values[MOST_INSTRS] = {{.real = x}};
    for (int i = 1; i < program.count; i++) {
        const ig_instr *instr = &program.instrs[i];
        ig_scalar args[3] = {0};
        for (int a = 0; a < instr->arg_count; a++) args[a] = values[instr->args[a]];
        values[i] = instr->op == IG_CONST
                        ? instr->constant
                        : ig_scalar_apply(instr->op, instr->type, INGOT_FLOAT32, args);
    }
    return values[program.count - 1].real;
}

static void check_values(const char *text, ig_program program, const ig_cpu_program *lowered)
{
    float x[POINTS] = {NAN, INFINITY, 1e30f, -1e30f, 100, -100};
    for (int i = 6; i < POINTS; i++) x[i] = (float)(i - 21) * 0.5f;
    ig_binding bindings[MOST_INSTRS];
    ig_bound_program bound = {lowered, bindings};
    ig_bind_program(bound, NULL, NULL);
    void *registers = aligned_alloc(64, ig_register_bytes(lowered));
    assert_non_null(registers);
    ig_patch patch = {.size = {1, POINTS}, .acc = {x, 0, 1}};
    const float *got = ig_interpret(bound, &patch, registers).data;
    for (int i = 0; i < POINTS; i++) {
        double want = reference(program, x[i]);
        bool close = got[i] == want || fabs(got[i] - want) <= 1e-6 * (1 + fabs(want));
        if (isnan(want) ? !isnan(got[i]) : !close)
            fail_msg("'%s' of %g is %g, not %g", text, x[i], got[i], want);
    }
    free(registers);
}

static void check(const char *text, ig_fused kind)
{
    ig_instr instrs[MOST_INSTRS];
    ig_program program = parse(text, instrs);
    for (const ig_isa *const *isa = runnable_isas(); *isa; isa++) {
        ig_arena arena = {0};
        ig_cpu_program lowered;
        assert_true(ig_lower_program(*isa, program, &arena, &lowered));
        ig_fused found = lowered.instrs[lowered.count - 1].operation.activation.kind;
        if (found != kind || (kind != IG_UNFUSED && lowered.count != 2))
            fail_msg("'%s' became kind %d in %d instructions", text, found, lowered.count);
        check_values(text, program, &lowered);
        ig_arena_free(&arena);
    }
}

static void activations_fuse_in_any_order(void **state)
{
    (void)state;
    check("x 0 max", IG_FUSED_CLAMP);
    check("6 0 x max min", IG_FUSED_CLAMP);
    check("x 6 min 0 max", IG_FUSED_CLAMP);
    check("x 1 min 2 max", IG_FUSED_CLAMP);
    check("x 2 max 1 min", IG_FUSED_CLAMP);
    check("x 0 less x 0.1 mul x select", IG_FUSED_LEAKY);
    check("0 x less_equal x 3 x mul select", IG_FUSED_LEAKY);
    check("x x sigmoid mul", IG_FUSED_SIGMOID_GATE);
    check("x 1.702 mul sigmoid x mul", IG_FUSED_SIGMOID_GATE);
    check("x x 0.1666667 mul 0.5 add 0 max 1 min mul", IG_FUSED_CLAMP_GATE);
    check("x x 3 add 0 max 6 min mul 6 div", IG_FUSED_CLAMP_GATE);
    check("x x 3 add 0 max 6 min 6 div mul", IG_FUSED_CLAMP_GATE);
    check("x 0.5 mul x 0.7071068 mul erf 1 add mul", IG_FUSED_ERF_GATE);
    check("x x 1.414214 div erf 1 add mul 0.5 mul", IG_FUSED_ERF_GATE);
    check("x 0.5 1 x 1.414214 div erf add mul mul", IG_FUSED_ERF_GATE);
}

static void near_misses_stay_as_they_are(void **state)
{
    (void)state;
    check("x nan max", IG_UNFUSED);
    check("x 1 less x 0.1 mul x select", IG_UNFUSED);
    check("x 0 less x x 0.1 mul select", IG_UNFUSED);
    check("x x neg sigmoid mul", IG_UNFUSED);
    check("x x 1 add 2 mul sigmoid mul", IG_UNFUSED);
    check("x 1e-30 mul x sigmoid mul 1e-30 mul", IG_UNFUSED);
    check("x 2 pow", IG_UNFUSED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(activations_fuse_in_any_order),
        cmocka_unit_test(near_misses_stay_as_they_are),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
