/* Dimensions as text. */
#include "graph/dims_pool.h"

#include <inttypes.h>

/* Shared operands make the text exponential in the pool. This also bounds the recursion. */
enum { LONGEST_FORMULA = 120 };

/* How tightly the surroundings of an expression bind. */
typedef enum { IN_SUM, IN_DIVIDEND, IN_PRODUCT, IN_DIVISOR } position;

typedef struct {
    const ig_dims *pool;
    ig_text *out;
    bool nameless;
} printer;

static void print(const printer *p, ig_dim dim, position where);

static void print_symbol(const printer *p, const ig_dim_entry *entry)
{
    const char *name = p->pool->symbols[entry->formula.value].name;
    if (*name && !p->nameless)
        ig_text_printf(p->out, "%s", name);
    else
        ig_text_printf(p->out, "s%" PRId64, entry->formula.value);
    if (p->nameless) ig_text_printf(p->out, "{%" PRId64 "..%" PRId64 "}", entry->low, entry->high);
}

static void print_sign(const printer *p, int64_t value, bool first)
{
    ig_text_printf(p->out, "%s", value < 0 ? (first ? "-" : " - ") : (first ? "" : " + "));
}

static void print_sum(const printer *p, ig_dim dim)
{
    const ig_dim_formula *formula = &p->pool->entries[dim].formula;
    for (bool first = true; formula->kind == IG_DIM_SUM; first = false) {
        uint64_t magnitude = ig_magnitude(formula->value);
        print_sign(p, formula->value, first);
        if (magnitude != 1) ig_text_printf(p->out, "%" PRIu64 "*", magnitude);
        print(p, formula->b, formula->value == 1 ? IN_DIVIDEND : IN_PRODUCT);
        dim = formula->a;
        formula = &p->pool->entries[dim].formula;
    }
    if (dim == IG_ZERO) return;
    print_sign(p, formula->kind == IG_DIM_CONST ? formula->value : 1, false);
    if (formula->kind == IG_DIM_CONST)
        ig_text_printf(p->out, "%" PRIu64, ig_magnitude(formula->value));
    else
        print(p, dim, IN_SUM);
}

static void print(const printer *p, ig_dim dim, position where)
{
    static const struct {
        const char *before, *between;
        position left, right, tightest; /* the last position that needs no brackets */
    } forms[IG_DIM_KIND_COUNT] = {
        [IG_DIM_SUM] = {"", "", IN_SUM, IN_SUM, IN_SUM},
        [IG_DIM_LONG_SUM] = {"", " + ", IN_SUM, IN_SUM, IN_SUM},
        [IG_DIM_PRODUCT] = {"", "*", IN_PRODUCT, IN_PRODUCT, IN_PRODUCT},
        [IG_DIM_LONG_PRODUCT] = {"", "*", IN_PRODUCT, IN_PRODUCT, IN_PRODUCT},
        [IG_DIM_DIV] = {"", "/", IN_DIVIDEND, IN_DIVISOR, IN_DIVIDEND},
        [IG_DIM_MOD] = {"", "%", IN_DIVIDEND, IN_DIVISOR, IN_DIVIDEND},
        [IG_DIM_MIN] = {"min(", ", ", IN_SUM, IN_SUM, IN_DIVISOR},
        [IG_DIM_MAX] = {"max(", ", ", IN_SUM, IN_SUM, IN_DIVISOR},
        [IG_DIM_BROADCAST] = {"broadcast(", ", ", IN_SUM, IN_SUM, IN_DIVISOR}};
    const ig_dim_entry *entry = &p->pool->entries[dim];
    ig_dim_kind kind = entry->formula.kind;
    if (entry->length > LONGEST_FORMULA) {
        ig_text_printf(p->out, "#%016" PRIx64, entry->hash);
    } else if (kind == IG_DIM_CONST) {
        ig_text_printf(p->out, "%" PRId64, entry->formula.value);
    } else if (kind == IG_DIM_SYMBOL) {
        print_symbol(p, entry);
    } else {
        bool brackets = where > forms[kind].tightest;
        ig_text_printf(p->out, "%s", brackets ? "(" : forms[kind].before);
        if (kind == IG_DIM_SUM) {
            print_sum(p, dim);
        } else {
            print(p, entry->formula.a, forms[kind].left);
            ig_text_printf(p->out, "%s", forms[kind].between);
            print(p, entry->formula.b, forms[kind].right);
        }
        if (brackets || forms[kind].tightest == IN_DIVISOR) ig_text_printf(p->out, ")");
    }
}

void ig_dim_print(const ig_dims *pool, ig_dim dim, ig_text *out)
{
    print(&(printer){pool, out, false}, dim, IN_SUM);
}

void ig_dim_print_nameless(const ig_dims *pool, ig_dim dim, ig_text *out)
{
    print(&(printer){pool, out, true}, dim, IN_SUM);
}
