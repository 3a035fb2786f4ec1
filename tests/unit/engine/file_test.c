#include "unit/engine/support.h"

#include "engine/plan_format.h"

enum { VERSION_AT = 8, CHECK_AT = 16, MAX_SECTIONS = 4 };

static ig_bytes build_and_save(fixture *f)
{
    build(f);
    OK(ingot_engine_save(f->engine, f->path, &err));
    return read_file(f, f->path);
}

static bool rebuilt(const fixture *f)
{
    bool said = logged(f, INGOT_LOG_WARNING, "rebuilt its plan");
    assert_int_equal(said, ingot_engine_get_info(f->engine)->rebuilt);
    return said;
}

/* Its plans are cached in the test's own folder. */
static ingot_options *fresh_options(fixture *f, bool gpu)
{
    OK(ingot_options_set_cache_dir(options_for(f, gpu ? "cuda" : "cpu"), f->folder, &err));
    return f->options;
}

static void a_saved_engine_loads_as_it_was(void **state)
{
    fixture *f = *state;
    ig_bytes file = build_and_save(f);
    size_t weight_bytes = ingot_engine_get_info(f->engine)->weight_bytes;
    assert_true(ingot_is_engine_file(f->path));
    OK(load(f, options_for(f, f->gpu ? "cuda" : "cpu")));
    assert_false(rebuilt(f));
    assert_int_equal(ingot_engine_get_info(f->engine)->precision, INGOT_PRECISION_FP32);
    assert_true(weight_bytes > 0 && ingot_engine_get_info(f->engine)->weight_bytes == weight_bytes);
    /* Over the very file that it has mapped. */
    OK(ingot_engine_save(f->engine, f->path, &err));
    ig_bytes again = read_file(f, f->path);
    assert_int_equal(again.size, file.size);
    assert_memory_equal(again.data, file.data, file.size);
    check_run(f, 2, 6);
}

static void an_engine_loads_from_memory_that_then_goes(void **state)
{
    fixture *f = *state;
    ig_bytes file = build_and_save(f);
    char *misaligned = KIT_NEW(&f->arena, char, file.size + 1) + 1;
    memcpy(misaligned, file.data, file.size);
    ingot_engine *engine;
    OK(ingot_engine_load_memory(misaligned, file.size, f->options, &engine, &err));
    memset(misaligned, 0, file.size);
    ingot_context_free(f->context);
    OK(ingot_context_create(engine, &f->context, &err));
    ingot_engine_free(engine);
    check_run(f, 1, 7);
}

static void damage_anywhere_is_found(void **state)
{
    fixture *f = *state;
    ig_bytes file = build_and_save(f);
    uint8_t *bytes = (uint8_t *)file.data;
    ingot_engine *engine;
    /* Every byte of the header and table, then steps shorter than any section or padding. */
    for (size_t at = 0; at < file.size;
         at += at < 2048 || at + 64 > file.size ? 1 : 7 + file.size / 2048) {
        bytes[at] ^= 0x10;
        FAILS(ingot_engine_load_memory(bytes, file.size, f->options, &engine, &err),
              INGOT_INVALID_FILE, "damaged");
        bytes[at] ^= 0x10;
        if (at >= VERSION_AT)
            FAILS(ingot_engine_load_memory(bytes, at, f->options, &engine, &err),
                  INGOT_INVALID_FILE, "truncated");
    }
    OK(ig_file_write(f->path, (ig_bytes[]){file, {NULL, 3}}, 2, false, &err));
    FAILS(load(f, f->options), INGOT_INVALID_FILE, "3 bytes follow its end");
}

static void refuse_file(fixture *f, ig_bytes file, ingot_status status, const char *words)
{
    write_file(f->path, file.data, file.size);
    FAILS(load(f, f->options), status, words);
    assert_non_null(strstr(err.message, f->path));
}

static void other_files_are_named_for_what_they_are(void **state)
{
    fixture *f = *state;
    FAILS(load(f, f->options), INGOT_IO_ERROR, f->path);
    assert_false(ingot_is_engine_file(f->path));
    refuse_file(f, (ig_bytes){"", 0}, INGOT_INVALID_FILE, "empty");
    refuse_file(f, (ig_bytes){"ftrt\0\0\0\0\0\0\0\0", 12}, INGOT_INVALID_FILE, "TensorRT");
    refuse_file(f, relu_model, INGOT_INVALID_FILE, "an ONNX model, not an Ingot engine");
    assert_false(ingot_is_engine_file(f->path));
    ig_bytes file = build_and_save(f);
    uint8_t *bytes = (uint8_t *)file.data;
    bytes[VERSION_AT]++;
    memcpy(bytes + CHECK_AT, &(uint64_t){ig_hash(bytes, CHECK_AT, 0)}, sizeof(uint64_t));
    refuse_file(f, file, INGOT_UNSUPPORTED, "newer Ingot");
    FAILS(ingot_engine_save(NULL, f->path, &err), INGOT_INVALID_ARGUMENT, "NULL");
}

/* Builds and saves for one kind of device, and gives options for another; skips if there is none.
 */
static ingot_options *move_to_another_device(fixture *f)
{
    if (!f->gpu) setenv("INGOT_CPU_ISA", "baseline", 1);
    build_and_save(f);
    unsetenv("INGOT_CPU_ISA");
    ig_device *cpu;
    OK(ig_cpu_open(&(ig_device_options){.threads = 1}, &cpu, &err));
    bool same = strcmp(cpu->plan_key, f->engine->device->plan_key) == 0;
    cpu->calls->close(cpu);
    if (same) skip();
    return fresh_options(f, false);
}

static void another_device_rebuilds_the_plan_and_caches_it(void **state)
{
    fixture *f = *state;
    ingot_shape shape = input_shape(2, INGOT_DYNAMIC);
    OK(ingot_options_set_shape(f->options, "x0", &shape, &err));
    OK(load(f, move_to_another_device(f)));
    assert_true(rebuilt(f) && logged(f, INGOT_LOG_WARNING, "no plan for cpu-"));
    assert_false(logged(f, INGOT_LOG_WARNING, "cache"));
    assert_int_equal(ingot_engine_input(f->engine, 0)->shape.dims[0], 2);
    check_run(f, 2, 5);
    OK(load(f, f->options));
    assert_true(rebuilt(f) && logged(f, INGOT_LOG_WARNING, "cache"));
    check_run(f, 2, 5);

    /* Saved again, the file has a plan for each. */
    OK(ingot_engine_save(f->engine, f->path, &err));
    OK(load(f, f->options));
    assert_false(rebuilt(f));
    setenv("INGOT_CPU_ISA", "baseline", 1);
    OK(load(f, fresh_options(f, f->gpu)));
    assert_false(rebuilt(f));
    check_run(f, 2, 4);
}

static void a_cpu_engine_moves_to_a_gpu(void **state)
{
    fixture *f = *state;
    if (!f->gpu) skip();
    OK(ingot_options_set_device(f->options, "cpu", &err));
    build_and_save(f);
    OK(load(f, fresh_options(f, true)));
    assert_true(rebuilt(f));
    assert_int_equal(ingot_engine_get_info(f->engine)->device_kind, INGOT_DEVICE_CUDA);
    check_run(f, 2, 4);
}

static void a_stripped_engine_loads_only_where_it_fits(void **state)
{
    fixture *f = *state;
    size_t whole = build_and_save(f).size;
    ingot_options_set_strip(f->options, true);
    assert_true(build_and_save(f).size < whole);
    OK(load(f, f->options));
    check_run(f, 1, 5);
    FAILS(load(f, move_to_another_device(f)), INGOT_UNAVAILABLE, "stripped");
}

/* Rewrites the file with sound checksums, after `change` has had its plan. */
static void alter_plan(fixture *f, void (*change)(ig_section_entry *entry, uint8_t *plan))
{
    build_and_save(f);
    OK(load(f, f->options));
    const ig_container *file = &f->engine->file;
    ig_section_draft drafts[MAX_SECTIONS];
    ig_bytes pieces[MAX_SECTIONS];
    for (size_t i = 0; i < file->count; i++) {
        ig_range bytes = file->sections[i].bytes;
        uint8_t *copy = kit_need(ig_arena_copy(&f->arena, ig_range_data(bytes), bytes.size, 1));
        pieces[i] = (ig_bytes){copy, bytes.size};
        drafts[i] = (ig_section_draft){file->sections[i].entry, &pieces[i], 1};
        if (drafts[i].entry.kind == IG_SECTION_PLAN) change(&drafts[i].entry, copy);
    }
    OK(ig_container_write(f->path, drafts, file->count, &err));
}

static void age(ig_section_entry *entry, uint8_t *plan)
{
    (void)plan;
    entry->plan_format--;
}

static void spoil_first_step(ig_section_entry *entry, uint8_t *plan)
{
    (void)entry;
    const ig_variant_record *variant = (ig_variant_record *)(plan + sizeof(ig_plan_header));
    ig_step_record *record = (ig_step_record *)(plan + variant->steps.offset);
    if (record->code.size)
        memset(plan + record->code.offset, 0, record->code.size);
    else
        record->packed.size = UINT64_MAX;
}

static void an_old_or_rejected_plan_is_rebuilt(void **state)
{
    fixture *f = *state;
    alter_plan(f, age);
    OK(load(f, fresh_options(f, f->gpu)));
    assert_true(rebuilt(f) && logged(f, INGOT_LOG_WARNING, "another version"));
    OK(ingot_options_set_precision(f->options, INGOT_PRECISION_FP32, &err));
    alter_plan(f, spoil_first_step);
    OK(load(f, f->options));
    assert_true(rebuilt(f) && logged(f, INGOT_LOG_WARNING, "does not load"));
    check_run(f, 1, 5);
}

static void distrusted_plans_are_neither_run_nor_saved(void **state)
{
    fixture *f = *state;
    alter_plan(f, age);
    ingot_options_set_rebuild(f->options, true);
    OK(load(f, f->options));
    assert_false(logged(f, INGOT_LOG_WARNING, "rebuilt"));
    OK(ingot_engine_save(f->engine, f->path, &err));
    OK(load(f, f->options));
    assert_true(ingot_engine_get_info(f->engine)->rebuilt);
    assert_int_equal(f->engine->file.count, 3);
    check_run(f, 2, 5);

    ingot_options_set_strip(f->options, true);
    build(f);
    OK(ingot_engine_save(f->engine, f->path, &err));
    FAILS(load(f, f->options), INGOT_UNAVAILABLE, "ignored, and it was stripped");
}

static void build_options_cannot_change_at_loading(void **state)
{
    fixture *f = *state;
    build_and_save(f);
    const char *device = f->gpu ? "cuda" : "cpu";
    OK(ingot_options_set_precision(options_for(f, device), INGOT_PRECISION_FP16, &err));
    FAILS(load(f, f->options), INGOT_INVALID_ARGUMENT, "precision fp32, not fp16");
    OK(ingot_options_set_io_type(options_for(f, device), INGOT_FLOAT16, &err));
    FAILS(load(f, f->options), INGOT_INVALID_ARGUMENT, "not float16");
    ingot_shape shape = input_shape(1, 5);
    OK(ingot_options_set_shape(options_for(f, device), "x0", &shape, &err));
    FAILS(load(f, f->options), INGOT_INVALID_ARGUMENT, "shape for input 'x0'");
    OK(ingot_options_add_output(options_for(f, device), "hidden", &err));
    FAILS(load(f, f->options), INGOT_INVALID_ARGUMENT, "other outputs");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_saved_engine_loads_as_it_was),
        TEST(an_engine_loads_from_memory_that_then_goes),
        TEST(damage_anywhere_is_found),
        TEST(other_files_are_named_for_what_they_are),
        TEST(another_device_rebuilds_the_plan_and_caches_it),
        TEST(a_cpu_engine_moves_to_a_gpu),
        TEST(a_stripped_engine_loads_only_where_it_fits),
        TEST(an_old_or_rejected_plan_is_rebuilt),
        TEST(distrusted_plans_are_neither_run_nor_saved),
        TEST(build_options_cannot_change_at_loading),
    };
    return run_on_each_device(tests, IG_COUNT(tests));
}
