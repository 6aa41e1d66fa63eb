/* Holds rankline(1) against the lists in the code. */
#include "support/unit.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "base/quantity.h"
#include "cli/settings.h"
#include "formats/tracks.h"
#include "io/document.h"
#include "io/json_stream.h"
#include "load/discover/walk.h"
#include "recognise/layout/layout.h"
#include "recognise/rank/rules.h"
#include "sim/engine.h"
#include "view/common/keymap.h"
#include "view/timeline/chart.h"

#include <stdio.h>
#include <string.h>

/* The lines of a section that start with `macro`, without escapes, each ending in a space. */
static char *lines_of(const char *section, const char *macro)
{
    char *path = unit_source_path("man/rankline.1");
    FILE *manual = fopen(path, "r");
    assert_non_null(manual);
    struct buffer found = {0};
    bool inside = false;
    char line[512];
    while (fgets(line, sizeof line, manual) != NULL) {
        line[strcspn(line, "\n")] = '\0';
        if (strncmp(line, ".Sh ", 4) == 0) {
            inside = strcmp(line + 4, section) == 0;
        } else if (inside && strncmp(line, macro, strlen(macro)) == 0) {
            for (const char *at = line; *at != '\0'; at++) {
                at += at[0] == '\\' && at[1] == '&' ? 2 : 0;
                buffer_add_char(&found, *at);
            }
            buffer_add_text(&found, " \n");
        }
    }
    fclose(manual);
    free(path);
    return buffer_take(&found);
}

static size_t count_of(const char *text, const char *part)
{
    size_t count = 0;
    for (const char *at = strstr(text, part); at != NULL; at = strstr(at + 1, part)) {
        count++;
    }
    return count;
}

static void expect_word(const char *lines, const char *before, const char *word)
{
    struct buffer wanted = {0};
    buffer_format(&wanted, "%s%s ", before, word);
    if (strstr(lines, wanted.bytes) == NULL) {
        fail_msg("the manual lacks \"%s\"", wanted.bytes);
    }
    buffer_free(&wanted);
}

/* The section lists exactly these. */
static void expect_list(const char *section, struct names *names)
{
    char *lines = lines_of(section, ".It Cm");
    for (name_id id = 1; id < names_count(names); id++) {
        expect_word(lines, ".It Cm ", names_text(names, id));
    }
    assert_int_equal(count_of(lines, "\n"), names_count(names) - 1);
    free(lines);
    names_free(names);
}

TEST(lists_the_commands)
{
    struct names names = {0};
    for (size_t i = 0; i < command_count(); i++) {
        names_intern_text(&names, command_at(i)->name);
    }
    expect_list("COMMANDS", &names);
}

TEST(lists_the_rule_classes)
{
    struct names names = {0};
    option_values_list(VALUES_RULE, NULL, &names);
    expect_list("RULES", &names);
}

TEST(lists_the_schedules)
{
    struct names names = {0};
    option_values_list(VALUES_SCHEDULE, NULL, &names);
    expect_list("SCHEDULES", &names);
}

TEST(lists_the_problem_kinds)
{
    struct names names = {0};
    for (enum problem_kind kind = 0; kind < PROBLEM_KIND_COUNT; kind++) {
        names_intern_text(&names, problem_kind_name(kind));
    }
    expect_list("DIAGNOSTICS", &names);
}

TEST(lists_the_options)
{
    char *lines = lines_of("OPTIONS", ".It Fl");
    for (enum option option = 0; option < OPTION_COUNT; option++) {
        const struct option_entry *entry = option_entry(option);
        expect_word(lines, " -", entry->name);
        if (entry->letter != 0) {
            expect_word(lines, "Fl ", (const char[]){entry->letter, '\0'});
        }
    }
    assert_int_equal(count_of(lines, " -"), OPTION_COUNT + count_of(lines, " - "));
    free(lines);
}

TEST(lists_the_keys)
{
    char *lines = lines_of("THE VIEWER", ".It Ic");
    size_t key_count = 0;
    for (enum action action = 0; action < ACTION_COUNT; action++) {
        for (const char *keys = action_at(action)->keys; *keys != '\0'; keys += *keys == ' ') {
            char *key = memory_copy_bytes(keys, strcspn(keys, " "));
            expect_word(lines, " ", key);
            keys += strlen(key);
            key_count++;
            free(key);
        }
    }
    /* A line of n keys has "Ic", the keys and n - 1 commas after ".It", and a last space. */
    assert_int_equal(count_of(lines, " "), 2 * key_count + count_of(lines, "\n"));
    free(lines);
}

TEST(states_the_limits)
{
    static const struct {
        const char *before;
        int64_t value;
    } limits[] = {
        {"search Ta ", WALK_MOST_ENTRIES},
        {"past 64 MiB Ta ", SOURCE_MOST_EXPANSION},
        {"record Ta ", JSON_MOST_DEPTH},
        {"string Ta ", JSON_MOST_RECORD_MIB},
        {"configuration Ta ", DOCUMENT_MOST_BYTES >> 20},
        {"Ranks in one file Ta ", TRACKS_MOST_RANKS},
        {"counters in one file Ta ", TRACKS_MOST},
        {"layout Ta ", LAYOUT_MOST_RANKS},
        {"Stages Ta ", STAGE_LIMIT},
        {"ranks Ta ", GRAPH_MOST_RANKS},
        {"tasks Ta ", GRAPH_MOST_TASKS},
        {"them Ta ", ENGINE_MOST_EDGES},
        {"match Ta ", REGEX_EFFORT_LIMIT},
        {"chart Ta ", CHART_MOST_COLUMNS},
        {"Threads Ta ", SETTINGS_MOST_THREADS},
    };
    char *lines = lines_of("LIMITS", ".It");
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        expect_word(lines, limits[i].before, quantity_count(limits[i].value).text);
    }
    free(lines);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lists_the_commands),  cmocka_unit_test(lists_the_rule_classes),
        cmocka_unit_test(lists_the_schedules), cmocka_unit_test(lists_the_problem_kinds),
        cmocka_unit_test(lists_the_options),   cmocka_unit_test(lists_the_keys),
        cmocka_unit_test(states_the_limits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
