#include "copier.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum { MAX_HELPERS = 11, CHUNK_BYTES = 1 << 20, MOST_CACHED_BYTES = 2 << 20 };

struct frame_copier {
    const ingot_engine *device;
    void *stream;
    pthread_t helpers[MAX_HELPERS];
    size_t helper_count;

    pthread_mutex_t lock; /* over all that follows */
    pthread_cond_t work_came, work_ended;
    bool closing;
    bool past_caches; /* for these planes */
    size_t plane_count, next_plane, next_row, busy;
    ingot_error failure;
    plane_copy planes[];
};

static plane_copy take_chunk(frame_copier *c)
{
    plane_copy chunk = c->planes[c->next_plane];
    size_t first = c->next_row, most = CHUNK_BYTES / chunk.row_bytes + 1;
    chunk.from += first * chunk.stride;
    chunk.staging += first * chunk.row_bytes;
    chunk.to += first * chunk.row_bytes;
    chunk.rows -= first;
    if (chunk.rows > most) {
        chunk.rows = most;
        c->next_row += most;
    } else {
        c->next_plane++;
        c->next_row = 0;
    }
    return chunk;
}

/* The lines that it writes are not read first. */
static void copy_past_caches(uint8_t *to, const uint8_t *from, size_t bytes)
{
    size_t done = 0;
#ifdef __SSE2__
    done = -(uintptr_t)to % sizeof(__m128i);
    if (done > bytes) done = bytes;
    memcpy(to, from, done);
    for (; done + sizeof(__m128i) <= bytes; done += sizeof(__m128i))
        _mm_stream_si128((void *)(to + done), _mm_loadu_si128((const void *)(from + done)));
#endif
    memcpy(to + done, from + done, bytes - done);
}

static void stage(const frame_copier *c, uint8_t *to, const uint8_t *from, size_t bytes)
{
    if (c->past_caches)
        copy_past_caches(to, from, bytes);
    else
        memcpy(to, from, bytes);
}

static ingot_status upload(const frame_copier *c, const plane_copy *chunk, ingot_error *error)
{
    size_t bytes = chunk->rows * chunk->row_bytes;
    if (chunk->stride == chunk->row_bytes)
        stage(c, chunk->staging, chunk->from, bytes);
    else
        for (size_t row = 0; row < chunk->rows; row++)
            stage(c, chunk->staging + row * chunk->row_bytes, chunk->from + row * chunk->stride,
                  chunk->row_bytes);
#ifdef __SSE2__
    _mm_sfence();
#endif
    return ingot_stream_copy(c->device, c->stream, chunk->to, chunk->staging, bytes,
                             INGOT_COPY_TO_DEVICE, error);
}

/* With the lock held. */
static void work_while_chunks_last(frame_copier *c)
{
    while (c->next_plane < c->plane_count) {
        plane_copy chunk = take_chunk(c);
        c->busy++;
        pthread_mutex_unlock(&c->lock);
        ingot_error error;
        ingot_status status = upload(c, &chunk, &error);
        pthread_mutex_lock(&c->lock);
        if (status != INGOT_OK) c->failure = error;
        if (--c->busy == 0) pthread_cond_signal(&c->work_ended);
    }
}

static void *help(void *copier)
{
    frame_copier *c = copier;
    pthread_mutex_lock(&c->lock);
    while (!c->closing) {
        work_while_chunks_last(c);
        if (!c->closing) pthread_cond_wait(&c->work_came, &c->lock);
    }
    pthread_mutex_unlock(&c->lock);
    return NULL;
}

/* With fewer threads than wanted, the work only takes longer. */
static void call_helpers(frame_copier *c, size_t bytes)
{
    size_t cores = (size_t)ingot_engine_get_info(c->device)->threads;
    size_t wanted = bytes / CHUNK_BYTES;
    while (c->helper_count < wanted && c->helper_count < MAX_HELPERS &&
           c->helper_count + 1 < cores &&
           pthread_create(&c->helpers[c->helper_count], NULL, help, c) == 0)
        c->helper_count++;
    if (wanted) pthread_cond_broadcast(&c->work_came);
}

plane_copy *ig_vision_copier_planes(frame_copier *copier)
{
    return copier->planes;
}

ingot_status ig_vision_copy_planes(frame_copier *copier, size_t count, ingot_error *error)
{
    pthread_mutex_lock(&copier->lock);
    copier->plane_count = count;
    copier->next_plane = 0;
    copier->failure.status = INGOT_OK;
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += copier->planes[i].rows * copier->planes[i].row_bytes;
    /* Only the GPU will read the copy, but a small one finds its staging memory still cached. */
    copier->past_caches = bytes > MOST_CACHED_BYTES;
    call_helpers(copier, bytes);
    work_while_chunks_last(copier);
    while (copier->busy) pthread_cond_wait(&copier->work_ended, &copier->lock);
    ingot_status status = copier->failure.status;
    if (status != INGOT_OK && error) *error = copier->failure;
    pthread_mutex_unlock(&copier->lock);
    return status;
}

ingot_status ig_vision_create_copier(const ingot_engine *device, void *stream, size_t planes,
                                     frame_copier **out, ingot_error *error)
{
    if (!(*out = malloc(sizeof **out + planes * sizeof(plane_copy)))) return NO_MEMORY(error);
    **out = (frame_copier){.device = device,
                           .stream = stream,
                           .lock = PTHREAD_MUTEX_INITIALIZER,
                           .work_came = PTHREAD_COND_INITIALIZER,
                           .work_ended = PTHREAD_COND_INITIALIZER};
    return INGOT_OK;
}

void ig_vision_free_copier(frame_copier *copier)
{
    if (!copier) return;
    pthread_mutex_lock(&copier->lock);
    copier->closing = true;
    pthread_cond_broadcast(&copier->work_came);
    pthread_mutex_unlock(&copier->lock);
    for (size_t i = 0; i < copier->helper_count; i++) pthread_join(copier->helpers[i], NULL);
    pthread_cond_destroy(&copier->work_came);
    pthread_cond_destroy(&copier->work_ended);
    pthread_mutex_destroy(&copier->lock);
    free(copier);
}
