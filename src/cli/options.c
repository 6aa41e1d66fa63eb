#include "cli/options.h"

#include "formats/format.h"
#include "recognise/rank/rules.h"
#include "sim/schedule.h"
#include "view/canvas/theme.h"

#include <string.h>

static const struct option_entry entries[] = {
#define X(constant, name, letter, placeholder, values, group, help) \
    {name, placeholder, help, VALUES_##values, GROUP_##group, letter},
    OPTIONS(X)
#undef X
};

static const char *const headings[] = {
#define X(constant, heading) heading,
    OPTION_GROUPS(X)
#undef X
};

const struct option_entry *option_entry(enum option option)
{
    return &entries[option];
}

const char *option_group_heading(enum option_group group)
{
    return headings[group];
}

option_set options_in_groups(unsigned groups)
{
    option_set set = 0;
    for (enum option option = 0; option < OPTION_COUNT; option++) {
        if ((groups >> entries[option].group & 1) != 0) {
            set |= OPTION_BIT(option);
        }
    }
    return set;
}

void option_values_list(enum option_values values, const char *placeholder, struct names *words)
{
    switch (values) {
    case VALUES_LISTED:
        for (const char *word = placeholder; *word != '\0'; word += *word == '|') {
            size_t length = strcspn(word, "|");
            names_intern(words, word, length);
            word += length;
        }
        break;
    case VALUES_FORMAT:
        for (size_t i = 0; i < format_count(); i++) {
            if (format_at(i)->use == FORMAT_TIMED || format_at(i)->use == FORMAT_GRAPH) {
                names_intern_text(words, format_at(i)->name);
            }
        }
        break;
    case VALUES_SCHEDULE:
        for (size_t i = 0; i < schedule_count(); i++) {
            names_intern_text(words, schedule_at(i)->name);
        }
        break;
    case VALUES_THEME:
        theme_list(words);
        break;
    case VALUES_RULE:
        for (size_t i = 0; i < rules_class_count(); i++) {
            names_intern_text(words, rules_class_help(i).name);
        }
        break;
    default:
        break;
    }
}
