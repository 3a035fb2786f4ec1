#include "flags.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ANCHOR_NUMBERS = 128, MOST_WORKERS = 256, LARGEST_BATCH = 1024 };

typedef enum {
    NO_PICTURES = CLI_FIRST_VISION_OPTION,
    SAVE_JSON,
    SAVE_COCO,
    CATEGORIES,
    SAVE_YOLO,
    YOLO_SCORES,
    OVERWRITE,
    RECURSIVE,
    MAX_PIXELS,
    NAMES,
    SCORE,
    IOU,
    MAX_DETECTIONS,
    AGNOSTIC,
    LAYOUT,
    ANCHORS,
    THRESHOLD,
    TOP,
    SCORES,
    TASK,
    SIZE,
    RESIZE,
    CROP_FRACTION,
    FILL,
    RGB,
    BGR,
    SCALE,
    MEAN,
    STD,
    INTENSITY,
    OVERLAP,
    BATCH,
    WORKERS
} flag_id;

const cli_option cli_vision_options[] = {
    {NO_PICTURES, CLI_VISION, "--no-pictures", NULL, "leave out annotated pictures and videos"},
    {SAVE_JSON, CLI_VISION, "--save-json", NULL, "write the JSON lines to DIR/results.jsonl"},
    {SAVE_COCO, CLI_DETECT, "--save-coco", NULL, "write COCO results to DIR/coco.json"},
    {CATEGORIES, CLI_DETECT, "--categories", "coco|index|FILE",
     "its category ids; default: coco for COCO's classes"},
    {SAVE_YOLO, CLI_DETECT, "--save-yolo", NULL, "write YOLO text to DIR/NAME.txt"},
    {YOLO_SCORES, CLI_DETECT, "--yolo-scores", NULL, "the same, with scores as a sixth column"},
    {OVERWRITE, CLI_VISION, "--overwrite", NULL, "replace files in DIR, but never a source"},
    {RECURSIVE, CLI_BUILDS, "--recursive", NULL, "read sub-folders too"},
    {MAX_PIXELS, CLI_BUILDS, "--max-pixels", "N", "skip larger pictures; default: 100000000"},
    {NAMES, CLI_VISION, "--names", "FILE", "class names, one a line; default: the model's"},
    {SCORE, CLI_DETECT, "--score", "X", "keep boxes that score more; default: 0.25"},
    {IOU, CLI_DETECT, "--iou", "X", "drop boxes that overlap more; default: 0.45"},
    {MAX_DETECTIONS, CLI_DETECT, "--max-detections", "N", "for each picture; default: 300"},
    {AGNOSTIC, CLI_DETECT, "--agnostic", NULL, "boxes of different classes drop each other too"},
    {LAYOUT, CLI_DETECT, "--layout", "NAME", "of the outputs, such as yolov5 or yolov8"},
    {ANCHORS, CLI_DETECT, "--anchors", "W,H,W,H...", "of raw heads, from the finest head on"},
    {THRESHOLD, CLI_SEGMENT, "--threshold", "X", "of a mask of one channel; default: 0.5"},
    {TOP, CLI_CLASSIFY, "--top", "N", "labels for each picture; default: 5"},
    {SCORES, CLI_SEGMENT | CLI_CLASSIFY, "--scores", "logits|probabilities",
     "what the output holds; default: told from it"},
    {TASK, CLI_BUILDS & ~CLI_VISION, "--task", "detect|segment|classify",
     "prepare sample pictures as that command does"},
    {SIZE, CLI_BUILDS, "--size", "N|WxH|WxHxD", "of the input, where the model leaves it open"},
    {RESIZE, CLI_BUILDS, "--resize", "MODE", "letterbox, full-letterbox, stretch or crop"},
    {CROP_FRACTION, CLI_BUILDS, "--crop-fraction", "X", "the share of a side that a crop keeps"},
    {FILL, CLI_BUILDS, "--fill", "BYTE", "around a letterbox; default: 114"},
    {RGB, CLI_BUILDS, "--rgb", NULL, "the model takes red first; the default"},
    {BGR, CLI_BUILDS, "--bgr", NULL, "the model takes blue first"},
    {SCALE, CLI_BUILDS, "--scale", "X", "the input is (byte * scale - mean) / std; 1/255"},
    {MEAN, CLI_BUILDS, "--mean", "X|X,X,X", "in the model's order of channels"},
    {STD, CLI_BUILDS, "--std", "X|X,X,X", "likewise"},
    {INTENSITY, CLI_SEGMENT, "--intensity", "MODE", "of volumes: min-max, z-score or as-is"},
    {OVERLAP, CLI_SEGMENT, "--overlap", "X", "of a volume's windows; default: 0.25"},
    {BATCH, CLI_VISION, "--batch", "N", "pictures a run, where the model leaves it open"},
    {WORKERS, CLI_VISION, "--workers", "N", "threads that decode, and as many that write"},
    {0}};

/* In the order of the library's enumeration. */
static const char *const tasks[] = {"detect", "segment", "classify"};

const char *cli_task_name(ingot_vision_task task)
{
    return tasks[task == INGOT_TASK_SEGMENT_VOLUME ? INGOT_TASK_SEGMENT : task];
}

ingot_status cli_vision_flags_create(cli_command command, cli_vision_flags **out,
                                     ingot_error *error)
{
    if (!(*out = calloc(1, sizeof **out))) return CLI_NO_MEMORY(error);
    (*out)->has_task = command & CLI_VISION;
    (*out)->task = command == CLI_SEGMENT    ? INGOT_TASK_SEGMENT
                   : command == CLI_CLASSIFY ? INGOT_TASK_CLASSIFY
                                             : INGOT_TASK_DETECT;
    return ingot_vision_options_create(&(*out)->options, error);
}

void cli_vision_flags_free(cli_vision_flags *flags)
{
    if (flags) ingot_vision_options_free(flags->options);
    free(flags);
}

/* Reads a number or a fraction such as 1/255, and moves past it. */
static bool read_number(const char **text, double *number)
{
    char *end;
    *number = strtod(*text, &end);
    if (end == *text) return false;
    if (*end == '/') *number /= strtod(end + 1, &end);
    *text = end;
    return isfinite((float)*number);
}

/* How many numbers there are; 0 if there are too many, or anything else. */
static size_t read_numbers(const char *text, char separator, float *numbers, size_t most)
{
    double number;
    for (size_t count = 0; count < most && read_number(&text, &number); text++) {
        numbers[count++] = (float)number;
        if (*text != separator) return *text ? 0 : count;
    }
    return 0;
}

static ingot_status read_whole(const char *text, int64_t least, int64_t most, int64_t *whole,
                               ingot_error *error)
{
    if (cli_read_count(&text, whole) && !*text && *whole >= least && *whole <= most)
        return INGOT_OK;
    return CLI_FAIL(error, "it takes a whole number from %lld to %lld", (long long)least,
                    (long long)most);
}

typedef ingot_status int_setter(ingot_vision_options *, int, ingot_error *);
typedef ingot_status float_setter(ingot_vision_options *, float, ingot_error *);
typedef ingot_status channel_setter(ingot_vision_options *, const float[3], ingot_error *);

static ingot_status set_int(int_setter *set, ingot_vision_options *options, const char *value,
                            ingot_error *error)
{
    int64_t whole;
    CLI_TRY(read_whole(value, 0, INT_MAX, &whole, error));
    return set(options, (int)whole, error);
}

static ingot_status set_float(float_setter *set, ingot_vision_options *options, const char *value,
                              ingot_error *error)
{
    float number;
    if (!read_numbers(value, ',', &number, 1))
        return CLI_FAIL(error, "it takes a number, such as 0.5");
    return set(options, number, error);
}

static ingot_status set_channels(channel_setter *set, ingot_vision_options *options,
                                 const char *value, ingot_error *error)
{
    float numbers[3];
    size_t count = read_numbers(value, ',', numbers, 3);
    if (count != 1 && count != 3)
        return CLI_FAIL(error, "it takes one number, or three with commas between");
    if (count == 1) numbers[1] = numbers[2] = numbers[0];
    return set(options, numbers, error);
}

static ingot_status set_anchors(ingot_vision_options *options, const char *value,
                                ingot_error *error)
{
    float sizes[MOST_ANCHOR_NUMBERS];
    size_t count = read_numbers(value, ',', sizes, MOST_ANCHOR_NUMBERS);
    if (!count) return CLI_FAIL(error, "it takes numbers with commas between");
    return ingot_vision_options_set_anchors(options, sizes, count, error);
}

static ingot_status set_size(ingot_vision_options *options, const char *value, ingot_error *error)
{
    int64_t sides[3] = {0};
    for (size_t i = 0; i < 3 && cli_read_count(&value, &sides[i]) && sides[i] <= INT_MAX; i++) {
        if (!*value)
            return ingot_vision_options_set_size(options, (int)sides[0], (int)sides[i ? 1 : 0],
                                                 (int)sides[2], error);
        if (*value++ != 'x') break;
    }
    return CLI_FAIL(error, "it takes a size such as 640, 640x384 or 128x128x64, the width first");
}

static ingot_status set_layout(ingot_vision_options *options, const char *value, ingot_error *error)
{
    const char *names[16];
    size_t count = 0;
    while (count < CLI_COUNT(names) && (names[count] = ingot_box_layout_name(count))) count++;
    int chosen;
    CLI_TRY(cli_read_choice(value, names, count, &chosen, error));
    return ingot_vision_options_set_layout(options, chosen, error);
}

static ingot_status set_mode(ingot_vision_options *options, flag_id id, const char *value,
                             ingot_error *error)
{
    /* In the order of the library's enumerations. */
    static const char *const fits[] = {"letterbox", "full-letterbox", "stretch", "crop"};
    static const char *const kinds[] = {"auto", "logits", "probabilities"};
    static const char *const intensities[] = {"min-max", "z-score", "as-is"};
    int chosen;
    if (id == RESIZE) {
        CLI_TRY(cli_read_choice(value, fits, CLI_COUNT(fits), &chosen, error));
        return ingot_vision_options_set_fit(options, chosen, error);
    }
    if (id == SCORES) {
        CLI_TRY(cli_read_choice(value, kinds, CLI_COUNT(kinds), &chosen, error));
        return ingot_vision_options_set_score_kind(options, chosen, error);
    }
    CLI_TRY(cli_read_choice(value, intensities, CLI_COUNT(intensities), &chosen, error));
    return ingot_vision_options_set_intensity(options, chosen, error);
}

static ingot_status set_task(cli_vision_flags *flags, const char *value, ingot_error *error)
{
    int chosen;
    CLI_TRY(cli_read_choice(value, tasks, CLI_COUNT(tasks), &chosen, error));
    flags->task = chosen;
    flags->has_task = true;
    return INGOT_OK;
}

static ingot_status read_amount(const char *value, int most, int *amount, ingot_error *error)
{
    int64_t whole;
    CLI_TRY(read_whole(value, 1, most, &whole, error));
    *amount = (int)whole;
    return INGOT_OK;
}

static ingot_status apply(cli_vision_flags *flags, flag_id id, const char *value,
                          ingot_error *error)
{
    ingot_vision_options *to = flags->options;
    switch (id) {
    case SCORE: return set_float(ingot_vision_options_set_min_score, to, value, error);
    case IOU: return set_float(ingot_vision_options_set_max_iou, to, value, error);
    case THRESHOLD: return set_float(ingot_vision_options_set_mask_threshold, to, value, error);
    case CROP_FRACTION: return set_float(ingot_vision_options_set_crop_fraction, to, value, error);
    case SCALE: return set_float(ingot_vision_options_set_scale, to, value, error);
    case OVERLAP: return set_float(ingot_vision_options_set_overlap, to, value, error);
    case MAX_DETECTIONS: return set_int(ingot_vision_options_set_max_detections, to, value, error);
    case TOP: return set_int(ingot_vision_options_set_top_k, to, value, error);
    case FILL: return set_int(ingot_vision_options_set_fill, to, value, error);
    case MEAN: return set_channels(ingot_vision_options_set_mean, to, value, error);
    case STD: return set_channels(ingot_vision_options_set_std, to, value, error);
    case RGB: return ingot_vision_options_set_colour_order(to, INGOT_PIXELS_RGB, error);
    case BGR: return ingot_vision_options_set_colour_order(to, INGOT_PIXELS_BGR, error);
    case RESIZE:
    case SCORES:
    case INTENSITY: return set_mode(to, id, value, error);
    case LAYOUT: return set_layout(to, value, error);
    case ANCHORS: return set_anchors(to, value, error);
    case SIZE: return set_size(to, value, error);
    case TASK: return set_task(flags, value, error);
    case MAX_PIXELS: return read_whole(value, 1, INT_MAX, &flags->max_pixels, error);
    case BATCH: return read_amount(value, LARGEST_BATCH, &flags->batch, error);
    case WORKERS: return read_amount(value, MOST_WORKERS, &flags->workers, error);
    case AGNOSTIC: ingot_vision_options_set_per_class(to, false); break;
    case NAMES: flags->names = value; break;
    case CATEGORIES: flags->categories = value; break;
    case NO_PICTURES: flags->no_pictures = true; break;
    case SAVE_JSON: flags->save_json = true; break;
    case SAVE_COCO: flags->save_coco = true; break;
    case SAVE_YOLO: flags->save_yolo = true; break;
    case YOLO_SCORES: flags->save_yolo = flags->yolo_scores = true; break;
    case OVERWRITE: flags->overwrite = true; break;
    case RECURSIVE: flags->recursive = true; break;
    }
    return INGOT_OK;
}

ingot_status cli_vision_flags_apply(cli_vision_flags *flags, const cli_option *option,
                                    const char *value, ingot_error *error)
{
    flags->latest = option->flag;
    if (apply(flags, option->id, value, error) == INGOT_OK) return INGOT_OK;
    return CLI_FAIL(error, "%s %s: %s", option->flag, value, error->message);
}

ingot_status cli_vision_flags_check(const cli_arguments *arguments, ingot_error *error)
{
    const cli_vision_flags *flags = arguments->vision;
    if (!(arguments->command & CLI_VISION)) {
        bool has_samples = arguments->command == CLI_VERIFY || arguments->calibration_paths.count;
        if (has_samples || !flags->latest) return INGOT_OK;
        return CLI_FAIL(error, "%s is for the pictures of --calibrate", flags->latest);
    }
    if (!arguments->file_count)
        return CLI_FAIL(error, "no SOURCE is given: name a picture, folder, list file or video");
    if (!arguments->destination && (flags->save_json || flags->save_coco || flags->save_yolo))
        return CLI_FAIL(error, "there is no folder to save in: add -o DIR");
    if (flags->categories && !flags->save_coco)
        return CLI_FAIL(error, "--categories is for --save-coco");
    return INGOT_OK;
}
