#include "media/video.h"

#include "media/kind.h"
#include "media/video_module.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

static const ig_video_calls *calls; /* NULL if loading failed */
static ingot_error load_error;

static bool find_module(char path[PATH_MAX])
{
    static const char installed[] = "../lib/ingot/" IG_VIDEO_MODULE_FILE;
    ssize_t length = readlink("/proc/self/exe", path, PATH_MAX - sizeof installed);
    char *slash = length > 0 ? memrchr(path, '/', (size_t)length) : NULL;
    if (!slash) return false;
    memcpy(slash + 1, IG_VIDEO_MODULE_FILE, sizeof IG_VIDEO_MODULE_FILE);
    if (access(path, F_OK) == 0) return true;
    memcpy(slash + 1, installed, sizeof installed);
    return access(path, F_OK) == 0;
}

static void load_module(void)
{
    char path[PATH_MAX];
    if (!find_module(path)) {
        ig_error_set(&load_error, INGOT_UNSUPPORTED,
                     "video needs " IG_VIDEO_MODULE_FILE " beside the program; install FFmpeg's "
                     "libraries (`make setup`) and build again with -DINGOT_FFMPEG=ON");
        return;
    }
    void *module = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    __typeof__(ingot_video_start) *start = module ? dlsym(module, "ingot_video_start") : NULL;
    if (!start) {
        ig_error_set(&load_error, INGOT_UNSUPPORTED, "video needs FFmpeg's libraries: %s",
                     dlerror());
        return;
    }
    const ig_video_calls *found = start();
    if (strcmp(found->version, INGOT_VERSION) == 0)
        calls = found;
    else
        ig_error_set(&load_error, INGOT_UNSUPPORTED, "'%s' is from Ingot %s; build it again", path,
                     found->version);
}

const char *ig_why_no_video(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_module);
    return calls ? NULL : load_error.message;
}

static ingot_status need_module(const char *verb, const char *path, ingot_error *error)
{
    if (!ig_why_no_video()) return INGOT_OK;
    return IG_FAIL(error, INGOT_UNSUPPORTED, "cannot %s '%s': %s", verb, path, load_error.message);
}

ingot_status ig_video_open(const char *path, int64_t max_pixels, ig_video_reader **reader,
                           ig_video_info *info, ingot_error *error)
{
    *reader = NULL;
    ig_media_type type;
    IG_TRY(ig_media_type_of_file(path, &type, error));
    if (type.kind != IG_MEDIA_VIDEO)
        return IG_FAIL(error, INGOT_INVALID_FILE, "cannot read '%s': not a video: it is %s", path,
                       type.description);
    IG_TRY(need_module("read", path, error));
    return calls->open(path, max_pixels, reader, info, error);
}

ingot_status ig_video_read(ig_video_reader *reader, ig_picture *frame, double *seconds, bool *ended,
                           ingot_error *error)
{
    return calls->read(reader, frame, seconds, ended, error);
}

void ig_video_close(ig_video_reader *reader)
{
    if (reader) calls->close(reader);
}

ingot_status ig_video_create(const char *path, const ig_video_info *info, ig_video_writer **writer,
                             ingot_error *error)
{
    *writer = NULL;
    IG_TRY(need_module("write", path, error));
    return calls->create(path, info, writer, error);
}

ingot_status ig_video_write(ig_video_writer *writer, const ig_picture *frame, ingot_error *error)
{
    return calls->write(writer, frame, error);
}

ingot_status ig_video_finish(ig_video_writer *writer, ingot_error *error)
{
    return calls->finish(writer, error);
}

void ig_video_abandon(ig_video_writer *writer)
{
    if (writer) calls->abandon(writer);
}
