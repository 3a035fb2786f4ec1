#include "engine/accuracy/layer_rules.h"

#include "engine/arguments.h"

#include <string.h>

ingot_status ingot_options_set_layer_precision(ingot_options *options, const char *pattern,
                                               ingot_precision precision, ingot_error *error)
{
    IG_REQUIRE(error, options);
    IG_REQUIRE(error, pattern);
    if (!ig_precision_name(precision))
        return IG_FAIL(error, INGOT_INVALID_ARGUMENT, "%d is not a precision", (int)precision);
    ig_arena *arena = &options->recipe.arena;
    const char *copy = ig_arena_string(arena, pattern, strlen(pattern));
    ig_layer_rule *rules = ig_arena_grow(arena, options->rules, options->rule_count, sizeof *rules);
    if (!copy || !rules) return IG_NO_MEMORY(error);
    rules[options->rule_count++] = (ig_layer_rule){copy, precision};
    options->rules = rules;
    return INGOT_OK;
}

static bool matches(const char *pattern, const char *name)
{
    const char *after_star = NULL, *retry = NULL;
    while (*name) {
        if (*pattern == '*') {
            after_star = ++pattern;
            retry = name;
        } else if (*pattern == *name) {
            pattern++;
            name++;
        } else if (after_star) {
            pattern = after_star;
            name = ++retry;
        } else {
            return false;
        }
    }
    return pattern[strspn(pattern, "*")] == '\0';
}

static ingot_status check_rule(const ig_layer_rule *rule, ingot_precision engines,
                               ingot_error *error)
{
    if (rule->precision == INGOT_PRECISION_FP32 || rule->precision == engines) return INGOT_OK;
    return IG_FAIL(error, INGOT_INVALID_ARGUMENT,
                   "'%s' cannot be %s: a layer is fp32, or has the engine's precision, which is %s",
                   rule->pattern, ig_precision_name(rule->precision), ig_precision_name(engines));
}

static ingot_status apply_int8_rule(ingot_calibration *c, const ig_layer_rule *rule,
                                    ingot_error *error)
{
    IG_TRY(check_rule(rule, INGOT_PRECISION_INT8, error));
    bool found = false;
    for (ig_calibrated_layer *layer = c->layers; layer < c->layers + c->info.layer_count; layer++) {
        if (!matches(rule->pattern, layer->info.name)) continue;
        layer->info.choice =
            rule->precision == INGOT_PRECISION_INT8 ? INGOT_LAYER_INT8 : INGOT_LAYER_SET_FLOAT;
        found = layer->is_set = true;
    }
    if (found) return INGOT_OK;
    return IG_FAIL(error, INGOT_INVALID_ARGUMENT,
                   "no layer that can be INT8 is named '%s'; the first is '%s'", rule->pattern,
                   c->layers[0].info.name);
}

ingot_status ig_apply_int8_rules(ingot_calibration *calibration, const ingot_options *options,
                                 ingot_error *error)
{
    for (size_t i = 0; i < options->rule_count; i++)
        IG_TRY(apply_int8_rule(calibration, &options->rules[i], error));
    return INGOT_OK;
}

static ingot_status apply_float_rule(const ig_graph *graph, const ig_layer_rule *rule,
                                     bool *is_wide, ig_arena *arena, ingot_error *error)
{
    bool found = false;
    for (uint32_t source = 0; source < (uint32_t)graph->source_count; source++) {
        const char *name = ig_origin_name(graph, (ig_origin){&source, 1}, arena);
        if (!name) return IG_NO_MEMORY(error);
        if (!matches(rule->pattern, name)) continue;
        is_wide[source] = rule->precision == INGOT_PRECISION_FP32;
        found = true;
    }
    if (found) return INGOT_OK;
    return IG_FAIL(error, INGOT_INVALID_ARGUMENT,
                   "no node is named '%s'; `ingot inspect` lists their names", rule->pattern);
}

ingot_status ig_apply_float_rules(const ig_graph *graph, const ingot_options *options,
                                  ig_recipe *recipe, ig_arena *arena, ingot_error *error)
{
    if (recipe->precision == INGOT_PRECISION_INT8) return INGOT_OK;
    bool *is_wide = IG_ARENA_NEW(arena, bool, graph->source_count);
    uint32_t *wide = IG_ARENA_NEW(arena, uint32_t, graph->source_count);
    if (!is_wide || !wide) return IG_NO_MEMORY(error);
    for (size_t i = 0; i < recipe->wide_count; i++) is_wide[recipe->wide[i]] = true;
    for (size_t i = 0; i < options->rule_count; i++) {
        IG_TRY(check_rule(&options->rules[i], recipe->precision, error));
        IG_TRY(apply_float_rule(graph, &options->rules[i], is_wide, arena, error));
    }
    recipe->wide = wide;
    recipe->wide_count = 0;
    for (uint32_t source = 0; source < (uint32_t)graph->source_count; source++)
        if (is_wide[source]) wide[recipe->wide_count++] = source;
    return INGOT_OK;
}
