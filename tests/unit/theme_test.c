#include "support/unit.h"

#include "base/memory.h"
#include "view/canvas/palette.h"
#include "view/canvas/theme.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* What WCAG 2 asks of text, and of bold text and marks. */
#define TEXT_CONTRAST 4.5
#define MARK_CONTRAST 3.0

static void assert_readable(const struct theme *theme, struct style style, double least)
{
    if (theme->depth == COLOURS_NONE) {
        assert_true(style.foreground == COLOUR_DEFAULT && style.background == COLOUR_DEFAULT);
        return;
    }
    /* With both colours stated, the terminal's own, dark or light, play no part. */
    const unsigned highest = theme->depth == COLOURS_8 ? 7 : PALETTE_SIZE - 1;
    assert_in_range(style.foreground, 0, highest);
    assert_in_range(style.background, 0, highest);
    const double contrast = palette_contrast(style.foreground, style.background);
    if (contrast < least) {
        fail_msg("%s: %d on %d has a contrast of %.2f", theme->name, style.foreground,
                 style.background, contrast);
    }
}

static void assert_shades_readable(const struct theme *theme, const struct shades *shades,
                                   double least)
{
    for (size_t i = 0; i < shades->count; i++) {
        assert_readable(theme, shades->at[i], least);
    }
}

static void check_contrast(const struct theme *theme)
{
    for (enum theme_role role = 0; role < THEME_ROLE_COUNT; role++) {
        const bool bold = (theme->styles[role].attributes & STYLE_BOLD) != 0;
        assert_readable(theme, theme->styles[role],
                        role == THEME_BORDER ? 2
                        : bold               ? MARK_CONTRAST
                                             : TEXT_CONTRAST);
    }
    for (enum ink ink = 0; ink < INK_COUNT; ink++) {
        const double least = ink == INK_IDLE             ? 2.5
                             : theme->depth == COLOURS_8 ? 4.4
                                                         : TEXT_CONTRAST;
        assert_shades_readable(theme, &theme->inks[ink], least);
        assert_shades_readable(theme, &theme->later[ink], least);
    }
    assert_shades_readable(theme, &theme->faded, TEXT_CONTRAST);
    assert_shades_readable(theme, &theme->heat, TEXT_CONTRAST);
}

static bool has_colour(const struct shades *shades, int16_t colour)
{
    for (size_t i = 0; i < shades->count; i++) {
        if (shades->at[i].background == colour) {
            return true;
        }
    }
    return false;
}

/* No colour means two things in a pipeline, neighbours differ, and work stands out from bubble.
 * Each ramp leads away from the page, and is wholly lighter than that of the later chunks. */
static void check_work_colours(const struct theme *theme)
{
    const struct shades *families[] = {&theme->inks[INK_FORWARD],   &theme->inks[INK_BACKWARD],
                                       &theme->inks[INK_WEIGHT],    &theme->later[INK_FORWARD],
                                       &theme->later[INK_BACKWARD], &theme->later[INK_WEIGHT]};
    const int16_t page = theme->styles[THEME_TEXT].background;
    for (size_t kind = 0; kind < 3; kind++) {
        const struct shades *first = families[kind];
        const struct shades *later = families[kind + 3];
        for (size_t i = 0; i < first->count; i++) {
            const int16_t colour = first->at[i].background;
            assert_true(i == 0 || palette_contrast(colour, page) >
                                      palette_contrast(first->at[i - 1].background, page));
            for (size_t j = 0; j < later->count; j++) {
                assert_true(palette_contrast(colour, 16) >
                            palette_contrast(later->at[j].background, 16));
            }
        }
    }
    for (size_t family = 0; family < COUNT_OF(families); family++) {
        const struct shades *shades = families[family];
        for (size_t i = 0; i < shades->count; i++) {
            const int16_t colour = shades->at[i].background;
            assert_int_not_equal(colour, shades->at[(i + 1) % shades->count].background);
            assert_true(palette_contrast(colour, theme->inks[INK_IDLE].at[0].background) > 1.1);
            for (size_t other = 0; other < family; other++) {
                assert_false(has_colour(families[other], colour));
            }
        }
    }
}

static void check_textures(const struct theme *theme)
{
    const size_t count = (size_t)(INK_OVERLAPPED + 1) * TEXTURE_COUNT;
    for (size_t i = TEXTURE_COUNT; i < count; i++) {
        for (size_t other = 0; other < i; other++) {
            assert_int_not_equal(theme->textures[i / TEXTURE_COUNT][i % TEXTURE_COUNT],
                                 theme->textures[other / TEXTURE_COUNT][other % TEXTURE_COUNT]);
        }
    }
}

TEST(built_in_themes_can_be_read_at_every_depth)
{
    setenv("XDG_CONFIG_HOME", "/nonexistent", 1);
    struct names names = {0};
    theme_list(&names);
    assert_true(names_count(&names) > 4);
    for (name_id id = 1; id < names_count(&names); id++) {
        for (enum colour_depth depth = COLOURS_NONE; depth <= COLOURS_256; depth++) {
            struct theme theme;
            struct error error;
            assert_true(
                theme_load(&theme, names_text(&names, id), depth, depth == COLOURS_8, &error));
            check_contrast(&theme);
            check_textures(&theme);
            if (theme.depth == COLOURS_256) {
                check_work_colours(&theme);
            }
        }
    }
    names_free(&names);
}

/* Loads `name` while the user's themes are one file, `file`, that holds `text`. */
static bool load_with(const char *file, const char *text, const char *name, struct theme *theme,
                      struct error *error)
{
    char root[] = "/tmp/rankline-theme-XXXXXX";
    assert_non_null(mkdtemp(root));
    setenv("XDG_CONFIG_HOME", root, 1);
    struct buffer path = {0};
    buffer_format(&path, "%s/rankline", root);
    assert_int_equal(mkdir(path.bytes, 0700), 0);
    buffer_add_text(&path, "/themes");
    assert_int_equal(mkdir(path.bytes, 0700), 0);
    buffer_format(&path, "/%s", file);
    FILE *stream = fopen(path.bytes, "w");
    assert_non_null(stream);
    fputs(text, stream);
    fclose(stream);
    const bool loaded =
        theme_load(theme, name != NULL ? name : path.bytes, COLOURS_256, false, error);
    while (path.length >= strlen(root)) {
        assert_int_equal(remove(path.bytes), 0);
        buffer_cut(&path, (size_t)(strrchr(path.bytes, '/') - path.bytes));
    }
    buffer_free(&path);
    return loaded;
}

TEST(a_partial_theme_inherits_the_rest)
{
    static const char partial[] = "\xef\xbb\xbf{\r\n\"256\": {\"Forward\": [\"#ffffaf\", 17],\r\n"
                                  "\"dim\": \"Underline RED\"}, \"format_version\": 1}\r\n";
    struct theme light;
    struct theme theme;
    struct error error;
    assert_true(theme_load(&light, "light", COLOURS_256, false, &error));
    assert_true(load_with("light.json", partial, "light", &theme, &error));
    assert_true(style_equal(theme.styles[THEME_TEXT], light.styles[THEME_TEXT]));
    assert_true(style_equal(theme.styles[THEME_DIM], (struct style){1, 231, STYLE_UNDERLINE}));
    assert_int_equal(theme.inks[INK_FORWARD].count, 2);
    assert_true(style_equal(theme.inks[INK_FORWARD].at[0], (struct style){16, 229, 0}));
    assert_true(style_equal(theme.inks[INK_FORWARD].at[1], (struct style){231, 17, 0}));

    assert_true(load_with("dark.json", "{\"format_version\": 1, \"inherits\": \"light\"}", "dark",
                          &theme, &error));
    assert_true(style_equal(theme.styles[THEME_TEXT], light.styles[THEME_TEXT]));
    assert_true(load_with("mine.json", "{\"format_version\": 1, \"inherits\": \"mono\"}", NULL,
                          &theme, &error));
    assert_string_equal(theme.name, "mine");
    assert_int_equal(theme.depth, COLOURS_NONE);
}

TEST(a_theme_of_format_1_inherits_the_shades_of_its_time)
{
    static const struct {
        const char *base;
        int16_t last_backward;
        int16_t third_later_backward;
        int16_t first_named;
    } then[] = {{"dark", 125, 224, 67}, {"light", 125, 218, 110}, {"colour-blind", 202, 229, 32}};
    for (size_t i = 0; i < 2 * COUNT_OF(then); i++) {
        char text[128];
        struct theme theme;
        struct theme today;
        struct error error;
        snprintf(text, sizeof text, "{\"format_version\": %zu, \"inherits\": \"%s\"}", 1 + i % 2,
                 then[i / 2].base);
        assert_true(load_with("mine.json", text, "mine", &theme, &error));
        assert_true(theme_load(&today, then[i / 2].base, COLOURS_256, false, &error));
        assert_int_equal(theme.is_format_1, i % 2 == 0);
        if (i % 2 == 1) {
            assert_int_equal(theme.inks[INK_BACKWARD].count, today.inks[INK_BACKWARD].count);
            assert_true(style_equal(theme.inks[INK_NAMED].at[0], today.inks[INK_NAMED].at[0]));
        } else {
            assert_int_equal(theme.inks[INK_BACKWARD].at[7].background, then[i / 2].last_backward);
            assert_int_equal(theme.later[INK_BACKWARD].at[2].background,
                             then[i / 2].third_later_backward);
            assert_int_equal(theme.inks[INK_NAMED].at[0].background, then[i / 2].first_named);
        }
    }
}

TEST(a_bad_theme_names_its_file_and_its_fault)
{
    static const char *const faults[][2] = {
        {"", "empty"},
        {"{\"format_version\": 1,", "not valid JSON"},
        {"[1]", "not a theme"},
        {"{\"format_version\": 3}", "format_version is 3"},
        {"{\"format_version\": 1, \"text\": 3}", "styles go inside"},
        {"{\"format_version\": 1, \"256\": 3}", "must be an object"},
        {"{\"format_version\": 1, \"256\": {\"forwards\": 3}}",
         "\"forwards\" in \"256\": no such key"},
        {"{\"format_version\": 1, \"256\": {\"text\": 256}}", "\"256\" is no colour"},
        {"{\"format_version\": 1, \"256\": {\"text\": \"red blue\"}}", "too many colours"},
        {"{\"format_version\": 1, \"256\": {\"text\": \"red on\"}}", "must follow"},
        {"{\"format_version\": 1, \"256\": {\"heat\": []}}", "empty"},
        {"{\"format_version\": 1, \"256\": {\"heat\": [1,2,3,4,5,6,7,8,9,1,2,3,4,5,6,7,8]}}",
         "more than 16"},
        {"{\"format_version\": 1, \"8\": {\"text\": 99}}", "eight colours"},
        {"{\"format_version\": 1, \"none\": {\"text\": \"red\"}}", "only attributes"},
        {"{\"format_version\": 1, \"inherits\": \"solar\"}", "there are dark, light"},
        {"{\"format_version\": 1, \"inherits\": \"bad\"}", "circle"},
    };
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        struct theme theme;
        struct error error;
        assert_false(load_with("bad.json", faults[i][0], "bad", &theme, &error));
        assert_non_null(strstr(error.message, "/bad.json: "));
        assert_non_null(strstr(error.message, faults[i][1]));
        assert_string_equal(theme.name, THEME_DEFAULT_NAME);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(built_in_themes_can_be_read_at_every_depth),
        cmocka_unit_test(a_partial_theme_inherits_the_rest),
        cmocka_unit_test(a_theme_of_format_1_inherits_the_shades_of_its_time),
        cmocka_unit_test(a_bad_theme_names_its_file_and_its_fault),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
