/* Storing, looking up and evaluating dimensions. */
#include "graph/dims_pool.h"

#include "base/hash.h"
#include "base/sizes.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_CAPACITY = 64, MAX_CAPACITY = 1 << 26, LAST_SYMBOL_BIT = 63 };

ig_dim ig_dims_fail(ig_dims *pool, ingot_status status)
{
    if (pool->status == INGOT_OK) pool->status = status;
    return IG_ONE;
}

ingot_status ig_dims_status(const ig_dims *pool, ingot_error *error)
{
    if (pool->status == INGOT_OK) return INGOT_OK;
    if (pool->status == INGOT_OUT_OF_MEMORY) return IG_NO_MEMORY(error);
    return IG_FAIL(error, pool->status, "a size does not fit in 64 bits");
}

/* The formula's slot, or the empty one where it belongs. */
static ig_dim *find_slot(const ig_dims *pool, const ig_dim_formula *formula)
{
    uint64_t key[] = {(uint64_t)formula->a << 32 | formula->b, (uint64_t)formula->value};
    for (uint64_t at = ig_hash(key, sizeof key, formula->kind);; at++) {
        ig_dim *slot = &pool->slots[at & (2 * pool->capacity - 1)];
        if (!*slot) return slot;
        const ig_dim_formula *held = &pool->entries[*slot - 1].formula;
        if (held->kind == formula->kind && held->a == formula->a && held->b == formula->b &&
            held->value == formula->value)
            return slot;
    }
}

static bool reserve_entry(ig_dims *pool)
{
    if (pool->count < pool->capacity) return true;
    uint32_t capacity = pool->capacity ? 2 * pool->capacity : FIRST_CAPACITY;
    if (capacity > MAX_CAPACITY) return false;
    ig_dim_entry *entries = realloc(pool->entries, capacity * sizeof *entries);
    if (!entries) return false;
    pool->entries = entries;
    ig_dim *slots = calloc(2 * (size_t)capacity, sizeof *slots);
    if (!slots) return false;
    free(pool->slots);
    pool->slots = slots;
    pool->capacity = capacity;
    for (ig_dim dim = 0; dim < pool->count; dim++)
        *find_slot(pool, &entries[dim].formula) = dim + 1;
    return true;
}

static ig_dim append(ig_dims *pool, const ig_dim_entry *entry)
{
    if (!reserve_entry(pool)) return ig_dims_fail(pool, INGOT_OUT_OF_MEMORY);
    pool->entries[pool->count] = *entry;
    *find_slot(pool, &entry->formula) = pool->count + 1;
    if (entry->stage != IG_ZERO) {
        ig_symbol *symbol = &pool->symbols[pool->entries[entry->stage].formula.value];
        pool->entries[symbol->last_of_stage].next_of_stage = pool->count;
        symbol->last_of_stage = pool->count;
    }
    return pool->count++;
}

ig_dim ig_dims_intern(ig_dims *pool, ig_dim_formula formula)
{
    ig_dim known = *find_slot(pool, &formula);
    if (known) return known - 1;
    ig_dim_entry entry = {.formula = formula, .length = 1};
    uint64_t parts[3] = {(uint64_t)formula.value};
    if (formula.kind != IG_DIM_CONST) {
        const ig_dim_entry *a = &pool->entries[formula.a], *b = &pool->entries[formula.b];
        entry.symbols = a->symbols | b->symbols;
        entry.length = (uint32_t)ig_min((int64_t)a->length + b->length + 1, UINT32_MAX);
        entry.stage = a->stage > b->stage ? a->stage : b->stage;
        parts[1] = a->hash;
        parts[2] = b->hash;
    }
    entry.hash = ig_hash(parts, sizeof parts, formula.kind);
    ig_dim_derive_bounds(pool, &entry);
    return append(pool, &entry);
}

ig_dim ig_dim_const(ig_dims *pool, int64_t value)
{
    return ig_dims_intern(pool, (ig_dim_formula){.kind = IG_DIM_CONST, .value = value});
}

static uint64_t symbol_bit(int symbol)
{
    return UINT64_C(1) << ig_min(symbol, LAST_SYMBOL_BIT);
}

ig_dim ig_dim_symbol(ig_dims *pool, const char *name, int64_t low, int64_t high)
{
    int number = pool->symbol_count;
    ig_symbol *symbols = ig_arena_grow(&pool->arena, pool->symbols, number, sizeof *symbols);
    const char *copy = ig_arena_string(&pool->arena, name, name ? strlen(name) : 0);
    if (!symbols || !copy || !reserve_entry(pool)) return ig_dims_fail(pool, INGOT_OUT_OF_MEMORY);
    int64_t parts[] = {number, low, ig_max(low, high)};
    ig_dim_entry entry = {.formula = {.kind = IG_DIM_SYMBOL, .value = number},
                          .low = parts[1],
                          .high = parts[2],
                          .multiple = 1,
                          .symbols = symbol_bit(number),
                          .hash = ig_hash(parts, sizeof parts, IG_DIM_SYMBOL),
                          .length = 1};
    pool->symbols = symbols;
    symbols[pool->symbol_count++] = (ig_symbol){.name = copy, .dim = append(pool, &entry)};
    return symbols[number].dim;
}

ig_dim ig_dim_local_symbol(ig_dims *pool, const char *name, int64_t low, int64_t high)
{
    ig_dim dim = ig_dim_symbol(pool, name, low, high);
    if (dim != IG_ONE)
        pool->entries[dim].stage = pool->symbols[pool->symbol_count - 1].last_of_stage = dim;
    return dim;
}

ig_dim ig_dim_stage(const ig_dims *pool, ig_dim dim)
{
    return pool->entries[dim].stage;
}

static void destroy(ig_dims *pool)
{
    ig_arena_free(&pool->arena);
    free(pool->entries);
    free(pool->slots);
    free(pool);
}

ig_dims *ig_dims_create(void)
{
    ig_dims *pool = calloc(1, sizeof *pool);
    if (!pool) return NULL;
    if (!reserve_entry(pool)) {
        destroy(pool);
        return NULL;
    }
    atomic_init(&pool->references, 1);
    ig_dim_const(pool, 0);
    ig_dim_const(pool, 1);
    return pool;
}

ig_dims *ig_dims_retain(ig_dims *pool)
{
    if (pool) atomic_fetch_add(&pool->references, 1);
    return pool;
}

void ig_dims_release(ig_dims *pool)
{
    if (pool && atomic_fetch_sub(&pool->references, 1) == 1) destroy(pool);
}

bool ig_dim_is_const(const ig_dims *pool, ig_dim dim, int64_t *value)
{
    const ig_dim_formula *formula = &pool->entries[dim].formula;
    if (formula->kind != IG_DIM_CONST) return false;
    if (value) *value = formula->value;
    return true;
}

int64_t ig_dim_const_or(const ig_dims *pool, ig_dim dim, int64_t otherwise)
{
    ig_dim_is_const(pool, dim, &otherwise);
    return otherwise;
}

int ig_dim_symbol_index(const ig_dims *pool, ig_dim dim)
{
    const ig_dim_formula *formula = &pool->entries[dim].formula;
    return formula->kind == IG_DIM_SYMBOL ? (int)formula->value : -1;
}

bool ig_dim_uses_symbol(const ig_dims *pool, ig_dim dim, int symbol)
{
    if (symbol < 0 || symbol >= pool->symbol_count) return false;
    if (!(pool->entries[dim].symbols & symbol_bit(symbol))) return false;
    if (symbol < LAST_SYMBOL_BIT) return true;
    ig_dim first = pool->symbols[symbol].dim;
    if (first > dim) return false;
    bool *uses = calloc((size_t)dim + 1, sizeof *uses);
    if (!uses) return true;
    uses[first] = true;
    for (ig_dim later = first + 1; later <= dim; later++)
        uses[later] = uses[pool->entries[later].formula.a] || uses[pool->entries[later].formula.b];
    bool used = uses[dim];
    free(uses);
    return used;
}

int64_t ig_dim_low(const ig_dims *pool, ig_dim dim)
{
    return pool->entries[dim].low;
}

int64_t ig_dim_high(const ig_dims *pool, ig_dim dim)
{
    return pool->entries[dim].high;
}

bool ig_dim_is_multiple(const ig_dims *pool, ig_dim dim, int64_t divisor)
{
    return divisor != 0 && pool->entries[dim].multiple % ig_magnitude(divisor) == 0;
}

size_t ig_dims_count(const ig_dims *pool)
{
    return pool->count;
}

int ig_dims_symbol_count(const ig_dims *pool)
{
    return pool->symbol_count;
}

ig_wide ig_dim_formula_apply(const ig_dim_formula *formula, ig_wide a, ig_wide b)
{
    switch (formula->kind) {
    case IG_DIM_SUM: return a + formula->value * b;
    case IG_DIM_LONG_SUM: return a + b;
    case IG_DIM_PRODUCT:
    case IG_DIM_LONG_PRODUCT: return a * b;
    case IG_DIM_DIV: return ig_floor_div(a, b);
    case IG_DIM_MOD: return b == 0 ? 0 : a - ig_floor_div(a, b) * b;
    case IG_DIM_MIN: return a < b ? a : b;
    case IG_DIM_MAX: return a > b ? a : b;
    default: return b == 1 || (a != 1 && a > b) ? a : b;
    }
}

static void evaluate_one(const ig_dims *pool, ig_dim dim, int64_t *values)
{
    const ig_dim_formula *formula = &pool->entries[dim].formula;
    if (formula->kind == IG_DIM_CONST) {
        values[dim] = formula->value;
    } else if (formula->kind != IG_DIM_SYMBOL) {
        int64_t a = values[formula->a], b = values[formula->b];
        ig_wide result = ig_dim_formula_apply(formula, a, b);
        bool fits = a != IG_DIM_OVERFLOW && b != IG_DIM_OVERFLOW && result == (int64_t)result;
        values[dim] = fits ? (int64_t)result : IG_DIM_OVERFLOW;
    }
}

void ig_dims_evaluate_in_place(const ig_dims *pool, int64_t *values)
{
    for (ig_dim dim = 0; dim < pool->count; dim++) evaluate_one(pool, dim, values);
}

void ig_dims_evaluate_stage(const ig_dims *pool, ig_dim symbol, int64_t value, int64_t *values)
{
    values[symbol] = value;
    for (ig_dim dim = symbol; dim != IG_ZERO; dim = pool->entries[dim].next_of_stage)
        evaluate_one(pool, dim, values);
}

void ig_dims_evaluate(const ig_dims *pool, const int64_t *symbol_values, int64_t *values)
{
    for (int i = 0; i < pool->symbol_count; i++) values[pool->symbols[i].dim] = symbol_values[i];
    ig_dims_evaluate_in_place(pool, values);
}
