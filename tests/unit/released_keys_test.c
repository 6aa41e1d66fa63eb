/* Every default key of a release still runs the action of the same name. */
#include "support/unit.h"

#include "view/common/keymap.h"

#include <glob.h>
#include <stdio.h>

static void check_keys(const struct bindings *keymap, const char *path)
{
    FILE *list = fopen(path, "r");
    assert_non_null(list);
    char name[64];
    char key[64];
    size_t count = 0;
    for (; fscanf(list, "%63s %63s", name, key) == 2; count++) {
        const enum action action = keymap_action(keymap, input_key_from_name(key));
        assert_int_not_equal(action, ACTION_COUNT);
        assert_string_equal(action_at(action)->name, name);
    }
    assert_true(count > 0 && feof(list));
    fclose(list);
}

TEST(released_keys_keep_their_actions)
{
    char *pattern = unit_source_path("tests/releases/*/keys.txt");
    glob_t found;
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);
    struct bindings keymap = keymap_build(NULL);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        check_keys(&keymap, found.gl_pathv[i]);
    }
    VECTOR_FREE(&keymap);
    globfree(&found);
    free(pattern);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(released_keys_keep_their_actions)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
