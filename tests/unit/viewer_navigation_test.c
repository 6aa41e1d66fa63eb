/* Moving about, on simulated schedules: a forward takes 1 ms and a backward 2 ms. */
#include "base/memory.h"
#include "support/unit.h"
#include "support/viewing.h"
#include "view/navigate/describe.h"
#include "view/viewer/state.h"

#include <string.h>

static struct viewing *simulate(struct viewing *viewing, int32_t ranks)
{
    *viewing = VIEWING_DEFAULTS;
    viewing_simulate(viewing, "1f1b", ranks, 0);
    return viewing;
}

TEST(the_first_screen_is_the_answer)
{
    struct viewing viewing;
    viewing_expect_screen(simulate(&viewing, 4), "first-80x24");
    viewing_resize(&viewing, 140, 36);
    viewing_expect_screen(&viewing, "first-140x36");
    viewing_resize(&viewing, 40, 9);
    viewing_expect_screen(&viewing, "first-40x9");
    viewing_resize(&viewing, 1, 1);
    viewing_screen(&viewing);
    viewing_resize(&viewing, 80, 24);
    viewing_expect_screen(&viewing, "first-80x24");
    viewing_close(&viewing);
}

static bool shows_selection(struct viewing *viewing)
{
    viewing_screen(viewing);
    const struct style picked =
        context_style(&viewer_state(viewing->viewer)->context, THEME_PICKED);
    bool found = false;
    for (int at = 0; at < viewing->columns * viewing->lines; at++) {
        found |= style_equal(viewing->canvas.cells[at].style, picked);
    }
    return found;
}

TEST(the_selection_hides_no_colour_until_the_first_key)
{
    struct viewing viewing = VIEWING_DEFAULTS;
    viewing.options.depth = COLOURS_256;
    viewing_simulate(&viewing, "1f1b", 4, 0);
    assert_false(shows_selection(&viewing));
    viewing_type(&viewing, ".");
    assert_true(shows_selection(&viewing));
    viewing_close(&viewing);
}

TEST(going_back_undoes_a_run_of_zooms_and_pans)
{
    struct viewing viewing;
    viewing_type(simulate(&viewing, 4), "{Esc}");
    char *before = memory_copy_text(viewing_screen(&viewing));
    viewing_type(&viewing, "wwdd");
    viewing_expect_screen(&viewing, "zoomed");
    viewing_type(&viewing, "u");
    assert_string_equal(viewing_screen(&viewing), before);
    free(before);
    viewing_type(&viewing, "u");
    viewing_expect_status(&viewing, "no earlier view");
    viewing_close(&viewing);
}

TEST(steps_through_a_row)
{
    struct viewing viewing;
    viewing_type(simulate(&viewing, 4), "....");
    viewing_expect_status(&viewing, "B0, stage 0, microbatch 0 (simulated): 2.00 ms from 10.0 ms");
    viewing_type(&viewing, ",");
    viewing_expect_status(&viewing, "F3, stage 0");
    viewing_type(&viewing, "G");
    viewing_expect_status(&viewing, "F0, stage 3");
    viewing_type(&viewing, ",");
    viewing_expect_status(&viewing, "nothing earlier in this row");
    viewing_close(&viewing);
}

TEST(follows_a_microbatch_there_and_back)
{
    static const char *const way[] = {"F1, stage 1", "F1, stage 2",           "F1, stage 3",
                                      "B1, stage 3", "B1, stage 2",           "B1, stage 1",
                                      "B1, stage 0", "microbatch 1 ends here"};
    struct viewing viewing;
    viewing_type(simulate(&viewing, 4), ".");
    for (size_t i = 0; i < sizeof way / sizeof *way; i++) {
        viewing_type(&viewing, "]");
        viewing_expect_status(&viewing, way[i]);
    }
    viewing_type(&viewing, "[");
    viewing_expect_status(&viewing, "B1, stage 1");
    viewing_close(&viewing);
}

TEST(visits_bubbles_largest_first_and_goes_to_their_cause)
{
    struct viewing viewing = VIEWING_DEFAULTS;
    viewing_simulate(&viewing, "gpipe", 4, 8);
    viewing_type(&viewing, "b");
    viewing_expect(&viewing, "1/9  bubble: 9.00 ms from 8.00 ms");
    viewing_type(&viewing, "b");
    viewing_expect(&viewing, "2/9  bubble: 6.00 ms");
    viewing_type(&viewing, "Bx6");
    viewing_expect_status(&viewing, "stage 1");
    viewing_expect_status(&viewing, "from 15.0 ms");
    viewing_close(&viewing);
}

TEST(figures_follow_a_marked_range)
{
    struct viewing viewing;
    viewing_type(simulate(&viewing, 4), "m...");
    viewing_expect_status(&viewing, "marking 4.00 ms from 0");
    viewing_type(&viewing, "m");
    /* Over the first 4 ms the ranks idle for 0, 1, 2 and 3 ms. */
    viewing_expect(&viewing, "range of 4.00 ms");
    viewing_expect(&viewing, "bubble 37.5%");
    viewing_type(&viewing, "{Esc}");
    viewing_expect(&viewing, "bubble 27.3%");
    viewing_type(&viewing, ":0..4ms{Enter}");
    viewing_expect(&viewing, "bubble 37.5%");
    viewing_close(&viewing);
}

TEST(goes_to_a_typed_place_or_says_why_not)
{
    struct viewing viewing;
    viewing_type(simulate(&viewing, 4), ":rank 3{Enter}:4.5 ms{Enter}");
    viewing_expect_status(&viewing, "B0, stage 3");
    viewing_type(&viewing, ":+2ms{Enter}");
    viewing_expect_status(&viewing, "F1, stage 3");
    viewing_type(&viewing, ":rank 9{Enter}");
    viewing_expect(&viewing, "no rank 9 is loaded; they run from 0 to 3");
    viewing_type(&viewing, "{Ctrl-U}1s{Enter}");
    viewing_expect(&viewing, "outside the trace, which runs from 0 to 33.0 ms");
    viewing_type(&viewing, "{Ctrl-U}12{Enter}");
    viewing_expect(&viewing, "type a time with its unit");
    viewing_close(&viewing);
}

TEST(a_prompt_can_be_edited)
{
    struct viewing viewing;
    viewing_type(simulate(&viewing, 4),
                 "/one twq{Backspace}o{Home}{Delete}{Right}X{End} x{Ctrl-W}!");
    viewing_expect_status(&viewing, "search: nXe two !");
    viewing_type(&viewing, "{Enter}/{Up}");
    viewing_expect_status(&viewing, "search: nXe two !");
    viewing_close(&viewing);
}

TEST(filters_and_scrolls_many_ranks)
{
    struct viewing viewing;
    viewing_type(simulate(&viewing, 40), "G");
    viewing_expect(&viewing, "> rank 39");
    viewing_expect_absent(&viewing, "rank 0 ");
    viewing_type(&viewing, "&3-4, 17{Enter}");
    viewing_expect(&viewing, "filter: 3 of 40 ranks");
    viewing_expect(&viewing, "> rank 17");
    viewing_expect_absent(&viewing, "rank 5");
    viewing_type(&viewing, "&77{Enter}");
    viewing_expect(&viewing, "no rank matches");
    viewing_type(&viewing, "{Esc}:r20{Enter}");
    viewing_expect_status(&viewing, "filter cleared, to show rank 20");
    viewing_close(&viewing);
}

TEST(a_table_scrolls_under_its_heading_and_leads_to_the_timeline)
{
    struct viewing viewing;
    viewing_type(simulate(&viewing, 40), "{Tab}Gk");
    viewing_expect(&viewing, "rank  bubble");
    viewing_expect(&viewing, ">  38");
    viewing_type(&viewing, "y");
    char *copied = viewer_take_requests(viewing.viewer).copy;
    assert_non_null(strstr(copied, "38\t32.8%\t80.0 ms\t160 ms\t38.0 ms"));
    free(copied);
    viewing_type(&viewing, "{Enter}");
    viewing_expect(&viewing, "> rank 38");
    viewing_type(&viewing, "{Tab}oooo");
    viewing_expect(&viewing, ">  39");
    viewing_close(&viewing);
}

TEST(the_mouse_selects_zooms_pans_and_marks)
{
    struct viewing viewing;
    simulate(&viewing, 4);
    struct rect place = viewing_find(&viewing, "B3");
    viewing_click(&viewing, place.x + 1, place.y);
    viewing_expect_status(&viewing, "B3, stage 0");
    viewing_mouse(&viewing, INPUT_WHEEL_UP, place.x + 1, place.y);
    viewing_expect_absent(&viewing, "F0");
    place = viewing_find(&viewing, "B3");
    viewing_mouse(&viewing, INPUT_PRESS, place.x, place.y);
    viewing_mouse(&viewing, INPUT_RELEASE, place.x - 5, place.y);
    assert_int_equal(viewing_find(&viewing, "B3").x, place.x - 5);

    viewing_mouse(&viewing, INPUT_PRESS, 30, 1);
    viewing_mouse(&viewing, INPUT_DRAG, 40, 1);
    viewing_expect_status(&viewing, "marking");
    viewing_mouse(&viewing, INPUT_RELEASE, 45, 1);
    viewing_expect(&viewing, "range of");
    place = viewing_find(&viewing, "Problems");
    viewing_click(&viewing, place.x, place.y);
    viewing_expect(&viewing, "no problems");
    place = viewing_find(&viewing, "rank 1");
    viewing_click(&viewing, place.x, place.y);
    viewing_expect(&viewing, "v rank 1");
    viewing_close(&viewing);
}

TEST(moving_the_selection_changes_few_cells)
{
    struct viewing viewing = VIEWING_DEFAULTS;
    viewing.columns = 120;
    viewing.lines = 40;
    viewing.options.depth = COLOURS_256;
    viewing_simulate(&viewing, "1f1b", 4, 8);
    struct canvas before = {0};
    for (const char *key = "...j.j,k"; *key != '\0'; key++) {
        viewer_draw(viewing.viewer, &before);
        viewing_type(&viewing, (const char[]){*key, '\0'});
        viewing_screen(&viewing);
        int changed = 0;
        for (int i = 0; i < (viewing.lines - 1) * viewing.columns; i++) {
            changed += before.cells[i].character != viewing.canvas.cells[i].character ||
                       !style_equal(before.cells[i].style, viewing.canvas.cells[i].style);
        }
        assert_in_range(changed, 1, 150);
    }
    canvas_free(&before);
    viewing_close(&viewing);
}

TEST(an_idle_viewer_asks_for_nothing)
{
    struct viewing viewing;
    viewing_screen(simulate(&viewing, 4));
    viewer_update(viewing.viewer);
    assert_false(viewer_needs_drawing(viewing.viewer));
    assert_int_equal(viewer_timeout_ms(viewing.viewer), -1);
    viewing_type(&viewing, "{Esc}{Esc}M{Ctrl-L}");
    assert_true(viewer_needs_drawing(viewing.viewer));
    const struct viewer_requests requests = viewer_take_requests(viewing.viewer);
    assert_true(!requests.quit && !requests.mouse && requests.repaint);
    viewing_type(&viewing, "?");
    viewing_expect_screen(&viewing, "help");
    viewing_type(&viewing, "q");
    assert_false(viewer_take_requests(viewing.viewer).quit);
    viewing_type(&viewing, "q");
    assert_true(viewer_take_requests(viewing.viewer).quit);
    viewing_close(&viewing);
}

TEST(themes_take_turns)
{
    struct viewing viewing = VIEWING_DEFAULTS;
    struct names themes = {0};
    viewing.options.depth = COLOURS_256;
    viewing_simulate(&viewing, "1f1b", 4, 8);
    viewing_screen(&viewing);
    const struct style first = viewing.canvas.cells[0].style;
    bool differed = false;
    theme_list(&themes);
    for (size_t i = 1; i < names_count(&themes); i++) {
        viewing_type(&viewing, "t");
        viewing_expect_status(&viewing, "theme: ");
        differed = differed || !style_equal(first, viewing.canvas.cells[0].style);
    }
    assert_true(differed);
    viewing_expect_status(&viewing, "theme: " THEME_DEFAULT_NAME);
    names_free(&themes);
    viewing_close(&viewing);
}

TEST(times_have_the_digits_that_the_scale_needs)
{
    assert_string_equal(describe_time(2031456789, 38 * NS_PER_MS).text, "2.03 s");
    assert_string_equal(describe_time(2031456789, 20 * NS_PER_US).text, "2.03146 s");
    assert_string_equal(describe_time(2031456789, 1).text, "2.031456789 s");
    assert_string_equal(describe_time(7635000, 1).text, "7.635 ms");
    assert_string_equal(describe_time(-2 * NS_PER_MS, 1).text, "-2.00 ms");
    assert_string_equal(describe_time(0, 1).text, "0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_screen_is_the_answer),
        cmocka_unit_test(the_selection_hides_no_colour_until_the_first_key),
        cmocka_unit_test(going_back_undoes_a_run_of_zooms_and_pans),
        cmocka_unit_test(steps_through_a_row),
        cmocka_unit_test(follows_a_microbatch_there_and_back),
        cmocka_unit_test(visits_bubbles_largest_first_and_goes_to_their_cause),
        cmocka_unit_test(figures_follow_a_marked_range),
        cmocka_unit_test(goes_to_a_typed_place_or_says_why_not),
        cmocka_unit_test(a_prompt_can_be_edited),
        cmocka_unit_test(filters_and_scrolls_many_ranks),
        cmocka_unit_test(a_table_scrolls_under_its_heading_and_leads_to_the_timeline),
        cmocka_unit_test(the_mouse_selects_zooms_pans_and_marks),
        cmocka_unit_test(moving_the_selection_changes_few_cells),
        cmocka_unit_test(an_idle_viewer_asks_for_nothing),
        cmocka_unit_test(themes_take_turns),
        cmocka_unit_test(times_have_the_digits_that_the_scale_needs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
