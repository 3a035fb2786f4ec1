#include "manual.h"

#include <ctype.h>
#include <string.h>

enum { HELP_COLUMN = 35 };

/* Start from zeroes. */
typedef struct {
    size_t table, row;
} cursor;

static const cli_option *next_option(const cli_program *program, const cli_topic *topic, cursor *at)
{
    while (program->tables[at->table]) {
        const cli_option *option = &program->tables[at->table][at->row++];
        if (!option->flag)
            *at = (cursor){at->table + 1, 0};
        else if (option->commands & topic->id)
            return option;
    }
    return NULL;
}

#define FOR_EACH_OPTION(option, program, topic)                                                    \
    for (cursor at = {0}; ((option) = next_option(program, topic, &at));)

static const char *before_value(const cli_program *program, const cli_option *option)
{
    return !option->value ? "" : program->has_commands ? " " : "=";
}

void cli_print_options(const cli_program *program, const cli_topic *topic)
{
    const cli_option *option;
    FOR_EACH_OPTION(option, program, topic)
    {
        int used = printf("  %s%s%s", option->flag, before_value(program, option),
                          option->value ? option->value : "");
        if (used >= HELP_COLUMN) putchar('\n');
        printf("%*s%s\n", HELP_COLUMN - (used < HELP_COLUMN ? used : 0), "", option->help);
    }
}

/* ---- The man page ---- */

static void put_roff(const char *before, const char *text, const char *after)
{
    fputs(before, stdout);
    for (const char *c = text; *c; c++) {
        bool starts_line = c == text || c[-1] == '\n';
        if (starts_line && *c == '.') fputs("\\&", stdout);
        if (*c == '-')
            fputs("\\-", stdout);
        else if (*c == '\\')
            fputs("\\e", stdout);
        else if (*c == '\'' || *c == '`')
            fputs(*c == '`' ? "\\(ga" : "\\(aq", stdout);
        else
            putchar(*c);
    }
    fputs(after, stdout);
}

static void put_topic(const cli_program *program, const cli_topic *topic)
{
    put_roff(".SS ", topic->name, " ");
    put_roff("", topic->operands, "\n");
    put_roff("", topic->summary, ".\n");
    if (*topic->details) put_roff("", topic->details, "\n");
    const cli_option *option;
    FOR_EACH_OPTION(option, program, topic)
    {
        put_roff(".TP\n\\fB", option->flag, "\\fR");
        if (option->value) {
            fputs(before_value(program, option), stdout);
            put_roff("\\fI", option->value, "\\fR");
        }
        put_roff("\n", option->help, "\n");
    }
}

static void print_manual(const cli_program *program)
{
    fputs(".TH ", stdout);
    for (const char *c = program->name; *c; c++) putchar(toupper(*c));
    printf(" 1 \"\" \"Ingot %s\"\n.nh\n.ad l\n", ingot_version());
    put_roff(".SH NAME\n", program->name, " \\- ");
    put_roff("", program->summary, "\n.SH SYNOPSIS\n");
    put_roff("\\fB", program->name, "\\fR");
    puts(program->has_commands ? " \\fICOMMAND\\fR [\\fIFILE\\fR...] [\\fIOPTION\\fR...]"
                               : " \\fIOPTION\\fR...");
    put_roff(".SH DESCRIPTION\n", program->description, "\n");
    puts(program->has_commands ? ".SH COMMANDS" : ".SH OPTIONS");
    for (size_t i = 0; i < program->topic_count; i++) put_topic(program, &program->topics[i]);
    printf(".SH SEE ALSO\n.BR %s (1),\nand the pages in \\fIshare/doc/ingot\\fR, beside this "
           "manual's folder.\n",
           program->has_commands ? "ingot\\-trtexec" : "ingot");
}

/* ---- Completion ---- */

/* Of a value such as "auto|cpu|cuda[:N]", the lower-case alternatives. */
static void put_choices(const char *value)
{
    for (const char *word = value; *word; word += strspn(word, "|")) {
        if (islower((unsigned char)*word)) printf(" %.*s", (int)strcspn(word, "|["), word);
        word += strcspn(word, "|");
    }
}

static void put_completions(const cli_program *program, const cli_topic *topic)
{
    const cli_option *option;
    printf("  if [[ $command == %s ]]; then\n    flags+='",
           program->has_commands ? topic->name : "*");
    FOR_EACH_OPTION(option, program, topic)
    {
        printf(" %s%s", option->flag, option->value && !program->has_commands ? "=" : "");
    }
    puts("'");
    FOR_EACH_OPTION(option, program, topic)
    {
        if (!option->value || !strchr(option->value, '|')) continue;
        printf("    [[ $previous != %s ]] || choices='", option->flag);
        put_choices(option->value);
        puts("'");
    }
    puts("  fi");
}

/* Bash makes '=' a word of its own. Where nothing is offered, it offers files. */
static void print_completion(const cli_program *program)
{
    printf("# Completion of %s for Bash.\n"
           "_%s() {\n"
           "  local command=${COMP_WORDS[1]} word=${COMP_WORDS[COMP_CWORD]}\n"
           "  local previous=${COMP_WORDS[COMP_CWORD - 1]} flags='' choices=''\n"
           "  [[ $word != = ]] || word=''\n"
           "  [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}\n",
           program->name, program->name);
    for (size_t i = 0; i < program->topic_count; i++) put_completions(program, &program->topics[i]);
    puts("  [[ $word != -* ]] || choices=$flags");
    if (program->has_commands) {
        fputs("  ((COMP_CWORD > 1)) || choices='--help --version", stdout);
        for (size_t i = 0; i < program->topic_count; i++) printf(" %s", program->topics[i].name);
        puts("'");
    }
    printf("  mapfile -t COMPREPLY < <(compgen -W \"$choices\" -- \"$word\")\n"
           "  [[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace 2>/dev/null || true\n"
           "}\n"
           "complete -o default -F _%s %s\n",
           program->name, program->name);
}

bool cli_print_generated(const cli_program *program, const char *word)
{
    bool manual = strcmp(word, "--manual") == 0, completion = strcmp(word, "--completion") == 0;
    if (manual) print_manual(program);
    if (completion) print_completion(program);
    return manual || completion;
}
