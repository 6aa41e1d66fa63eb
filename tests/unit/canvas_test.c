#include "support/unit.h"

#include "view/canvas/canvas.h"

#include <locale.h>

static void assert_shows(struct canvas *canvas, bool styled, const char *expected)
{
    struct buffer text = {0};
    (styled ? canvas_add_ansi : canvas_add_plain)(&text, canvas);
    assert_string_equal(buffer_text(&text), expected);
    buffer_free(&text);
    canvas_free(canvas);
}

TEST(everything_is_clipped)
{
    struct canvas canvas = {0};
    canvas_reset(&canvas, 6, 3, false);
    canvas_fill(&canvas, (struct rect){-2, 2, 100, 100}, '#', STYLE_PLAIN);
    canvas_text(&canvas, -2, 0, 100, STYLE_PLAIN, "0123456789");
    canvas_text(&canvas, 0, -1, 100, STYLE_PLAIN, "above");
    assert_int_equal(canvas_text_right(&canvas, 1, 1, 4, STYLE_PLAIN, "too long"), 4);
    assert_int_equal(canvas_text(&canvas, 0, 1, -3, STYLE_PLAIN, "no room"), 0);
    assert_shows(&canvas, false, "234567\n too\u2026\n######\n");
}

TEST(controls_never_get_in)
{
    struct canvas canvas = {0};
    canvas_reset(&canvas, 9, 1, false);
    canvas_format(&canvas, 0, 0, 9, STYLE_PLAIN, "%s", "\033[2J\r\xff\xc2\x9b");
    canvas_put(&canvas, 7, 0, '\a', STYLE_PLAIN);
    assert_shows(&canvas, false, "\ufffd[2J\ufffd\ufffd\ufffd\ufffd\n");
    canvas_reset(&canvas, 4, 1, true);
    canvas_text(&canvas, 0, 0, 4, STYLE_PLAIN, "a\u6f22\033b");
    assert_shows(&canvas, false, "a??b\n");
}

TEST(wide_and_combining_characters_keep_columns_straight)
{
    struct canvas canvas = {0};
    canvas_reset(&canvas, 5, 4, false);
    for (int y = 0; y < 3; y++) {
        canvas_text(&canvas, 0, y, 9, STYLE_PLAIN, "\u6f22\u5b57\u6f22");
    }
    canvas_put(&canvas, 1, 1, 'x', STYLE_PLAIN);
    canvas_text(&canvas, 1, 2, 2, STYLE_PLAIN, "\u4e00");
    assert_int_equal(canvas_text(&canvas, 0, 3, 5, STYLE_PLAIN, "\u0301e\u0301\u0302\u0303x"), 2);
    assert_shows(&canvas, false, "\u6f22\u5b57\n x\u5b57\n \u4e00\ne\u0301\u0302x\n");
}

TEST(blanks_borrow_a_neighbours_colours)
{
    struct canvas canvas = {0};
    canvas_reset(&canvas, 6, 1, false);
    canvas_fill(&canvas, (struct rect){0, 0, 3, 1}, ' ', (struct style){7, 26, 0});
    canvas_put(&canvas, 1, 0, 'F', (struct style){231, 26, STYLE_BOLD});
    canvas_put(&canvas, 3, 0, ' ', (struct style){1, 26, STYLE_REVERSE});
    assert_shows(&canvas, true, "\033[0;1;38;5;231;48;5;26m F \033[0;7;31;48;5;26m \033[0m\n");
}

int main(void)
{
    setlocale(LC_CTYPE, "C.UTF-8");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(everything_is_clipped),
        cmocka_unit_test(controls_never_get_in),
        cmocka_unit_test(wide_and_combining_characters_keep_columns_straight),
        cmocka_unit_test(blanks_borrow_a_neighbours_colours),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
