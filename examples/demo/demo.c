/* Draws a noisy picture of shapes, has an engine of shapes.onnx classify each pixel, and shows the
 * two side by side. It can also save the picture, enlarged, for `ingot segment`.
 *
 *     demo ENGINE [SEED [PICTURE.pgm]] */
#include <ingot/ingot.h>

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SIDE = 36, PIXELS = SIDE * SIDE };
typedef enum { BACKGROUND, DISC, SQUARE, TRIANGLE, CLASSES } shape_class;

static const struct {
    const char *name;
    char letter;
    int colour; /* of the terminal's 256 */
} legend[CLASSES] = {
    {"background", '.', 235}, {"disc", 'o', 208}, {"square", '#', 39}, {"triangle", '^', 77}};

typedef struct {
    float picture[PIXELS], scores[CLASSES][PIXELS];
    shape_class truth[PIXELS], predicted[PIXELS];
} scene;

static double uniform(double low, double high)
{
    return low + (high - low) * drand48();
}

static double normal(void)
{
    double radius = sqrt(-2 * log(1 - drand48()));
    return radius * cos(2 * M_PI * drand48());
}

static bool is_inside(shape_class kind, double x, double y)
{
    if (kind == DISC) return x * x + y * y <= 1;
    if (kind == SQUARE) return fabs(x) <= 0.85 && fabs(y) <= 0.85;
    return y <= 1 && 2 * fabs(x) <= y + 1;
}

/* By the rules of train.py: one shape in each quarter. */
static void draw(scene *drawn)
{
    long first_kind = lrand48();
    for (int i = 0; i < PIXELS; i++) drawn->picture[i] = 0.2F;
    for (int quarter = 0; quarter < 4; quarter++) {
        shape_class kind = DISC + (first_kind + quarter) % 3;
        double radius = uniform(5, 7.5), brightness = uniform(0.6, 0.9);
        double centre_x = (quarter % 2 ? 27 : 9) + uniform(-1.5, 1.5);
        double centre_y = (quarter < 2 ? 9 : 27) + uniform(-1.5, 1.5);
        for (int i = 0; i < PIXELS; i++) {
            int row = i / SIDE, column = i % SIDE;
            if (!is_inside(kind, (column + 0.5 - centre_x) / radius,
                           (row + 0.5 - centre_y) / radius))
                continue;
            drawn->picture[i] = (float)brightness;
            drawn->truth[i] = kind;
        }
    }
    for (int i = 0; i < PIXELS; i++) drawn->picture[i] += (float)(0.15 * normal());
}

static bool classify(const ingot_engine *engine, scene *drawn, double *milliseconds,
                     ingot_error *error)
{
    ingot_context *context = NULL;
    bool failed = ingot_context_create(engine, &context, error) ||
                  ingot_context_bind_input(context, 0, drawn->picture, sizeof drawn->picture,
                                           INGOT_MEMORY_HOST, error) ||
                  ingot_context_bind_output(context, 0, drawn->scores, sizeof drawn->scores,
                                            INGOT_MEMORY_HOST, error) ||
                  ingot_context_run(context, error) ||
                  ingot_context_time(context, 3, milliseconds, error);
    ingot_context_free(context);
    for (int i = 0; i < PIXELS; i++)
        for (shape_class kind = DISC; kind < CLASSES; kind++)
            if (drawn->scores[kind][i] > drawn->scores[drawn->predicted[i]][i])
                drawn->predicted[i] = kind;
    return !failed;
}

static int grey_level(double value, int levels)
{
    return (int)fmin(fmax(value * levels, 0), levels - 1);
}

/* A character stands for two pixels, one above the other. */
static void print_cell(bool in_colour, int upper_colour, int lower_colour, char letter)
{
    if (in_colour)
        printf("\033[38;5;%d;48;5;%dm\u2580\033[0m", upper_colour, lower_colour);
    else
        putchar(letter);
}

static void show(const scene *drawn, bool in_colour)
{
    enum { FIRST_GREY = 232, GREYS = 24 };
    static const char shades[] = "  .:+*#@";
    printf("\n%-*s    predicted classes\n", SIDE, "input");
    for (int start = 0; start < PIXELS; start += 2 * SIDE) {
        for (const float *at = drawn->picture + start; at < drawn->picture + start + SIDE; at++)
            print_cell(in_colour, FIRST_GREY + grey_level(at[0], GREYS),
                       FIRST_GREY + grey_level(at[SIDE], GREYS),
                       shades[grey_level((at[0] + at[SIDE]) / 2, sizeof shades - 1)]);
        printf("    ");
        for (int i = start; i < start + SIDE; i++)
            print_cell(in_colour, legend[drawn->predicted[i]].colour,
                       legend[drawn->predicted[i + SIDE]].colour,
                       legend[drawn->predicted[i]].letter);
        putchar('\n');
    }
    printf("%*s  ", SIDE, "");
    for (shape_class kind = DISC; kind < CLASSES; kind++) {
        printf("  ");
        print_cell(in_colour, legend[kind].colour, legend[kind].colour, legend[kind].letter);
        printf(" %s", legend[kind].name);
    }
    printf("\n\n");
}

static void print_accuracy(const scene *drawn)
{
    double right = 0, in_shapes = 0, right_in_shapes = 0;
    for (int i = 0; i < PIXELS; i++) {
        bool is_right = drawn->predicted[i] == drawn->truth[i];
        right += is_right;
        in_shapes += drawn->truth[i] != BACKGROUND;
        right_in_shapes += is_right && drawn->truth[i] != BACKGROUND;
    }
    printf("Against the truth: %.1f%% of all pixels are right, and %.1f%% of those in shapes.\n",
           100 * right / PIXELS, 100 * right_in_shapes / in_shapes);
}

static bool save_picture(const scene *drawn, const char *path, ingot_error *error)
{
    enum { ZOOM = 12, SAVED_SIDE = SIDE * ZOOM };
    FILE *file = fopen(path, "wb");
    if (file) {
        fprintf(file, "P5 %d %d 255\n", SAVED_SIDE, SAVED_SIDE);
        for (int y = 0; y < SAVED_SIDE; y++)
            for (int x = 0; x < SAVED_SIDE; x++)
                fputc(grey_level(drawn->picture[y / ZOOM * SIDE + x / ZOOM], 256), file);
        bool failed = ferror(file);
        if (fclose(file) == 0 && !failed) return true;
    }
    snprintf(error->message, sizeof error->message, "cannot write '%s': %s", path, strerror(errno));
    return false;
}

int main(int argc, char **argv)
{
    if (argc < 2 || argc > 4) {
        fprintf(stderr, "usage: demo ENGINE [SEED [PICTURE.pgm]]\n");
        return 2;
    }
    static scene drawn;
    srand48(argc >= 3 ? strtol(argv[2], NULL, 10) : 1);
    draw(&drawn);

    ingot_engine *engine = NULL;
    ingot_error error;
    double milliseconds;
    bool done = ingot_engine_load(argv[1], NULL, &engine, &error) == INGOT_OK &&
                classify(engine, &drawn, &milliseconds, &error) &&
                (argc < 4 || save_picture(&drawn, argv[3], &error));
    if (done) {
        show(&drawn, isatty(STDOUT_FILENO) && !getenv("NO_COLOR"));
        print_accuracy(&drawn);
        printf("One run takes %.3f ms on %s.\n", milliseconds,
               ingot_engine_get_info(engine)->device_name);
    } else {
        fprintf(stderr, "demo: %s\n", error.message);
    }
    ingot_engine_free(engine);
    return done ? 0 : 1;
}
