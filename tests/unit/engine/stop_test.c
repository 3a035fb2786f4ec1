/* Timeouts and cancellation. */
#include "unit/engine/support.h"

#include <math.h>
#include <pthread.h>
#include <unistd.h>

typedef struct {
    int64_t trips;
    float x, y;
} countdown;

/* y0 = x1 + x0, by x0 trips that each add one. */
static void build_counter(fixture *f, countdown *c)
{
    kit k;
    kit_begin(&k, true, INGOT_FLOAT32);
    ig_value *trips = kit_input(&k, INGOT_INT64, ""), *x = kit_input(&k, INGOT_FLOAT32, "1");
    ig_value *yes = ig_const_integer(k.b, INGOT_BOOL, 1);
    ig_region *body = ig_begin_region(k.b);
    ig_region_argument(k.b, &(ig_type){.dtype = INGOT_INT64});
    ig_value *next = kit_with(&k, IG_ADD, ig_region_argument(k.b, &x->type), 1);
    ig_end_region(k.b, (ig_value *[]){yes, next}, 2);
    kit_output(&k, ig_loop(k.b, trips, yes, &x, 1, body));
    use_graph(f, &k);
    build(f);
    ingot_memory host = INGOT_MEMORY_HOST;
    OK(ingot_context_bind_input(f->context, 0, &c->trips, sizeof c->trips, host, &err));
    OK(ingot_context_bind_input(f->context, 1, &c->x, sizeof c->x, host, &err));
    OK(ingot_context_bind_output(f->context, 0, &c->y, sizeof c->y, host, &err));
}

static void check_still_counts(fixture *f, countdown *c)
{
    *c = (countdown){.trips = 3, .x = 2};
    OK(ingot_context_run(f->context, &err));
    assert_true(c->y == 5);
}

static void a_timeout_ends_an_endless_loop(void **state)
{
    fixture *f = *state;
    countdown c = {.trips = INT64_MAX};
    build_counter(f, &c);
    FAILS(ingot_context_set_timeout(f->context, NAN, &err), INGOT_INVALID_ARGUMENT, "nan");
    OK(ingot_context_set_timeout(f->context, 0.02, &err));
    FAILS(ingot_context_run(f->context, &err), INGOT_CANCELLED, "timeout of 0.02 s");
    OK(ingot_context_set_timeout(f->context, 0, &err));
    check_still_counts(f, &c);
}

static void *cancel_soon(void *context)
{
    usleep(20000);
    ingot_context_cancel(context);
    return NULL;
}

static void another_thread_cancels_an_endless_loop(void **state)
{
    fixture *f = *state;
    countdown c = {.trips = INT64_MAX};
    build_counter(f, &c);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, cancel_soon, f->context), 0);
    ingot_status status = ingot_context_run(f->context, &err);
    pthread_join(thread, NULL);
    FAILS(status, INGOT_CANCELLED, "cancelled");
    check_still_counts(f, &c);
}

static void an_early_cancel_stops_the_next_run_alone(void **state)
{
    fixture *f = *state;
    build(f);
    check_run(f, 2, 5);
    ingot_context_cancel(f->context);
    FAILS(ingot_context_run(f->context, &err), INGOT_CANCELLED, "cancelled");
    check_run(f, 2, 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_timeout_ends_an_endless_loop),
        TEST(another_thread_cancels_an_endless_loop),
        TEST(an_early_cancel_stops_the_next_run_alone),
    };
    return run_on_each_device(tests, IG_COUNT(tests));
}
