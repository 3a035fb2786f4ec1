/* The decoding or the writing stage of the command line alone: prints its pictures a second.
 *
 *     bench_codec THREADS LIST           decodes the listed pictures
 *     bench_codec THREADS LIST FOLDER    writes them to FOLDER as JPEG; decoding is not counted */
#include "media/lines.h"
#include "media/picture.h"

#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { MOST_THREADS = 256, JPEG_QUALITY = 90 };

typedef struct {
    pthread_t thread;
    double seconds; /* spent in the stage */
    ingot_error error;
} worker;

static ig_lines paths;
static const char *folder;
static atomic_size_t next_index;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static ingot_status process(worker *self, size_t index, ig_picture *picture)
{
    double started = now();
    IG_TRY(ig_picture_read(paths.items[index], IG_DEFAULT_MAX_PIXELS, picture, &self->error));
    if (folder) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%zu.jpg", folder, index);
        started = now();
        IG_TRY(ig_picture_write_jpeg(path, picture, JPEG_QUALITY, &self->error));
    }
    self->seconds += now() - started;
    return INGOT_OK;
}

static void *work(void *self)
{
    ig_picture picture = {0};
    for (size_t index; (index = next_index++) < paths.count;)
        if (process(self, index, &picture) != INGOT_OK) break;
    ig_picture_free(&picture);
    return NULL;
}

static int fail(const char *message)
{
    fprintf(stderr, "bench_codec: %s\n", message);
    return 1;
}

int main(int argc, char **argv)
{
    static worker workers[MOST_THREADS];
    long threads = argc == 3 || argc == 4 ? strtol(argv[1], NULL, 10) : 0;
    if (threads < 1 || threads > MOST_THREADS) return fail("give THREADS LIST [FOLDER]");
    folder = argv[3];
    ingot_error error;
    if (ig_lines_read(argv[2], &paths, &error) != INGOT_OK) return fail(error.message);
    for (worker *next = workers; next < workers + threads; next++)
        if (pthread_create(&next->thread, NULL, work, next)) return fail("cannot start a thread");
    double seconds = 0;
    for (worker *next = workers; next < workers + threads; next++) {
        pthread_join(next->thread, NULL);
        if (next->error.status != INGOT_OK) return fail(next->error.message);
        seconds += next->seconds / (double)threads;
    }
    printf("%.3f\n", (double)paths.count / seconds);
    return 0;
}
