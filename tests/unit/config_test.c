/* The configuration file, names of keys, and the manual that lists them. */
#include "base/memory.h"
#include "support/unit.h"

#include "base/machine.h"
#include "support/viewing.h"
#include "view/common/keymap.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static bool load_text(struct config *config, const char *text, struct error *error)
{
    char path[] = "/tmp/rankline-config-XXXXXX";
    const int file = mkstemp(path);
    assert_int_equal(write(file, text, strlen(text)), strlen(text));
    close(file);
    const bool good = config_load_file(config, path, error);
    unlink(path);
    assert_true(good || strstr(error->message, path) == error->message);
    return good;
}

/* Without the escapes that keep punctuation from being markup. */
static char *read_manual(void)
{
    char *path = unit_source_path("man/rankline-config.5");
    FILE *file = fopen(path, "r");
    assert_non_null(file);
    struct buffer text = {0};
    for (int byte = fgetc(file); byte != EOF; byte = fgetc(file)) {
        const bool escaped = byte == '\\';
        byte = escaped ? fgetc(file) : byte;
        if (!escaped || byte == 'e') {
            buffer_add_char(&text, (char)(escaped ? '\\' : byte));
        }
    }
    fclose(file);
    free(path);
    return buffer_take(&text);
}

TEST(every_key_has_a_name_that_reads_back)
{
    for (uint32_t key = 1; key < INPUT_KEY_LIMIT; key = key == 0x3000 ? INPUT_KEY_LEFT : key + 1) {
        const struct key_name name = input_key_name(key);
        assert_int_equal(input_key_from_name(name.text), name.text[0] != '\0' ? key : 0);
    }
    assert_int_equal(input_key_from_name("pgup"), INPUT_KEY_PAGE_UP);
    assert_int_equal(input_key_from_name("ctrl-f"), INPUT_KEY_CONTROL('F'));
    assert_int_equal(input_key_from_name("F13"), INPUT_KEY_NONE);
}

TEST(no_default_key_is_misspelt_or_taken_twice)
{
    struct bindings keymap = keymap_build(NULL);
    for (enum action action = 0; action < ACTION_COUNT; action++) {
        struct buffer keys = {0};
        for (size_t i = 0; keymap_key(&keymap, action, i) != INPUT_KEY_NONE; i++) {
            buffer_format(&keys, "%s%s", i > 0 ? " " : "",
                          input_key_name(keymap_key(&keymap, action, i)).text);
        }
        assert_string_equal(buffer_text(&keys), action_at(action)->keys);
        assert_int_equal(action_named(action_at(action)->name), action);
        buffer_free(&keys);
    }
    VECTOR_FREE(&keymap);
}

TEST(the_example_in_the_manual_works)
{
    char *manual = read_manual();
    char *example = strstr(strstr(manual, ".Sh EXAMPLES"), "{");
    *strstr(example, ".Ed") = '\0';
    struct config config = {0};
    struct error error;
    assert_true(load_text(&config, example, &error));
    assert_string_equal(config.theme, "light");
    assert_int_equal(config.rules.count, 2);
    assert_string_equal(config.rules.at[0], "forward=^fwd_mb(?<mb>\\d+)");

    struct viewing viewing = VIEWING_DEFAULTS;
    viewing.options.config = &config;
    viewing.columns = 160;
    viewing_simulate(&viewing, "1f1b", 4, 8);
    assert_true(rules_add(viewing.rules, config.rules.at[1], &error));
    viewing_expect_status(&viewing, "i s zoom");
    viewing_type(&viewing, "wy");
    viewing_expect(&viewing, "B7");
    const struct viewer_requests requests = viewer_take_requests(viewing.viewer);
    assert_true(requests.copy == NULL && !requests.mouse);
    viewing_type(&viewing, "i");
    viewing_expect_absent(&viewing, "B7");
    viewing_close(&viewing);
    config_free(&config);
    free(manual);
}

TEST(a_given_key_loses_its_default_action)
{
    struct config config = {0};
    struct error error;
    assert_true(load_text(
        &config, "\xef\xbb\xbf{\r\n\"keys\": {\"help\": \"h\"}, \"theme\": \"t/mine.json\"}\r\n",
        &error));
    struct bindings keymap = keymap_build(&config.keys);
    assert_int_equal(keymap_action(&keymap, 'h'), ACTION_HELP);
    assert_int_equal(keymap_action(&keymap, '?'), ACTION_COUNT);
    assert_int_equal(keymap_action(&keymap, 'a'), ACTION_PAN_LEFT);
    assert_string_equal(config.theme, "/tmp/t/mine.json");
    VECTOR_FREE(&keymap);
    config_free(&config);
}

TEST(a_bad_file_gets_a_message_with_its_name_and_the_cause)
{
    static const char *const cases[][2] = {
        {"", "empty"},
        {"{\"theme\": ", "not valid JSON"},
        {"[]", "one JSON object"},
        {"{\"new\": 1, \"format_version\": 2}", "is 2, but this rankline reads version 1"},
        {"{\"format_version\": \"1\"}", "must be a number"},
        {"{\"Theme\": \"dark\"}",
         "unknown setting \"Theme\"; the settings are format_version, theme"},
        {"{\"theme\": \"a\", \"theme\": \"b\"}", "set twice"},
        {"{\"theme\": 3}", "\"theme\" must be"},
        {"{\"mouse\": \"off\"}", "true or false"},
        {"{\"rules\": \"forward=x\"}", "must be a list"},
        {"{\"rules\": [\"forward=x\", \"y\"]}", "entry 2"},
        {"{\"keys\": []}", "must be an object"},
        {"{\"keys\": {\"zoom\": \"z\"}}", "unknown action \"zoom\""},
        {"{\"keys\": {\"quit\": \"Hyper-Q\"}}", "unknown key \"Hyper-Q\""},
        {"{\"keys\": {\"quit\": [1]}}", "the name of a key"},
        {"{\"keys\": {\"quit\": \"Ctrl-C\"}}", "terminal keeps"},
        {"{\"keys\": {\"up\": \"x\", \"down\": \"x\"}}", "both \"up\" and \"down\""},
        {"{\"keys\": {\"help\": \"q\"}}", "leaves \"quit\" without a key"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct config config = {0};
        struct error error;
        assert_false(load_text(&config, cases[i][0], &error));
        if (strstr(error.message, cases[i][1]) == NULL) {
            fail_msg("%s gave: %s", cases[i][0], error.message);
        }
        config_free(&config);
    }
}

TEST(the_file_is_looked_for_where_the_environment_says_and_may_be_absent)
{
    struct buffer folder = {0};
    struct config config = {0};
    struct error error;
    setenv("HOME", "/nonexistent/home", 1);
    setenv("XDG_CONFIG_HOME", "", 1);
    assert_true(machine_add_config_folder(&folder));
    setenv("XDG_CONFIG_HOME", "/nonexistent/settings", 1);
    assert_true(machine_add_config_folder(&folder));
    assert_string_equal(folder.bytes,
                        "/nonexistent/home/.config/rankline/nonexistent/settings/rankline");
    assert_true(config_load(&config, &error));
    assert_null(config.path);
    buffer_free(&folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_key_has_a_name_that_reads_back),
        cmocka_unit_test(no_default_key_is_misspelt_or_taken_twice),
        cmocka_unit_test(the_example_in_the_manual_works),
        cmocka_unit_test(a_given_key_loses_its_default_action),
        cmocka_unit_test(a_bad_file_gets_a_message_with_its_name_and_the_cause),
        cmocka_unit_test(the_file_is_looked_for_where_the_environment_says_and_may_be_absent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
