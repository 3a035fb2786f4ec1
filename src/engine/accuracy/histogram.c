#include "engine/accuracy/histogram.h"

#include <math.h>

enum { BINS = IG_HISTOGRAM_BINS, STEPS = UINT8_MAX, BINS_A_TRY = 8 };
#define KEPT_SHARE 0.99999
/* Flat areas and a SiLU's minimum make spikes, which the divergence would resolve at any price. */
#define LEAST_ENTROPY_SHARE 0.9999

static void double_reach(ig_histogram *h)
{
    for (int side = 0; side < 2; side++)
        for (int bin = 0; bin < BINS; bin++)
            h->counts[side][bin] =
                2 * bin < BINS ? h->counts[side][2 * bin] + h->counts[side][2 * bin + 1] : 0;
    h->reach *= 2;
}

bool ig_histogram_add(ig_histogram *h, const float *values, size_t count)
{
    float least = h->least, most = h->most;
    bool finite = true;
    for (size_t i = 0; i < count; i++) {
        least = values[i] < least ? values[i] : least;
        most = values[i] > most ? values[i] : most;
        finite &= isfinite(values[i]);
    }
    if (!finite) return false;
    h->least = least;
    h->most = most;
    double largest = fmaxf(-least, most);
    if (largest == 0) return true;
    if (h->reach == 0) h->reach = largest * (1 + 1.0 / BINS);
    while (h->reach <= largest) double_reach(h);
    double bins_a_unit = BINS / h->reach;
    for (size_t i = 0; i < count; i++)
        h->counts[values[i] < 0][(int)(fabsf(values[i]) * bins_a_unit) % BINS] += values[i] != 0;
    return true;
}

static double count_at(const ig_histogram *h, int bin)
{
    return (double)(h->counts[0][bin] + h->counts[1][bin]);
}

/* In bins, of the range that ends before this one. */
static double span_up_to(const ig_histogram *h, int end)
{
    return fmin(end, h->most * (BINS / h->reach)) + fmin(end, -h->least * (BINS / h->reach));
}

static double squared_error(const ig_histogram *h, int end)
{
    double step = span_up_to(h, end) / STEPS, total = 0;
    for (int bin = 0; bin < BINS; bin++) {
        double clipped = bin + 0.5 - end;
        total += count_at(h, bin) * (bin < end ? step * step / 12 : clipped * clipped);
    }
    return total;
}

/* Kullback-Leibler, between the magnitudes as clipped, and as spread evenly over each level. */
static double divergence(const ig_histogram *h, int end)
{
    int levels = (int)(STEPS * end / span_up_to(h, end));
    if (levels > end) return INFINITY;
    double inside = 0, clipped = 0, total = 0;
    for (int bin = 0; bin < BINS; bin++) *(bin < end ? &inside : &clipped) += count_at(h, bin);
    for (int level = 0; level < levels; level++) {
        int first = level * end / levels, last = (level + 1) * end / levels;
        double sum = 0, used = 0;
        for (int bin = first; bin < last; bin++) {
            sum += count_at(h, bin);
            used += count_at(h, bin) > 0;
        }
        for (int bin = first; bin < last; bin++) {
            double own = (count_at(h, bin) + (bin == end - 1 ? clipped : 0)) / (inside + clipped);
            if (own > 0) total += sum > 0 ? own * log(own * used * inside / sum) : INFINITY;
        }
    }
    return total;
}

static int best_end(const ig_histogram *h, double (*loss)(const ig_histogram *, int end),
                    int lowest)
{
    int used = BINS;
    while (count_at(h, used - 1) == 0) used--;
    int best = used;
    double least = loss(h, used);
    for (int end = used - BINS_A_TRY; end >= lowest; end -= BINS_A_TRY) {
        double found = loss(h, end);
        if (found < least) best = end;
        least = fmin(least, found);
    }
    return best;
}

static int percentile_end(const ig_histogram *h, double share)
{
    double total = 0, kept = 0;
    for (int bin = 0; bin < BINS; bin++) total += count_at(h, bin);
    int end = 0;
    while (kept < share * total) kept += count_at(h, end++);
    return end;
}

void ig_histogram_range(const ig_histogram *h, ingot_calibration_method method, float *low,
                        float *high)
{
    *low = h->least;
    *high = h->most;
    if (h->reach == 0 || method == INGOT_CALIBRATE_MIN_MAX) return;
    int end = method == INGOT_CALIBRATE_PERCENTILE ? percentile_end(h, KEPT_SHARE)
              : method == INGOT_CALIBRATE_ENTROPY
                  ? best_end(h, divergence, percentile_end(h, LEAST_ENTROPY_SHARE))
                  : best_end(h, squared_error, 1);
    *low = (float)fmax(*low, -end * h->reach / BINS);
    *high = (float)fmin(*high, end * h->reach / BINS);
}
