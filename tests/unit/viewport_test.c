#include "support/unit.h"

#include "base/memory.h"
#include "view/timeline/axis.h"

TEST(a_fit_holds_everything_and_fills_the_width)
{
    uint64_t seed = 1;
    for (int round = 0; round < 5000; round++) {
        const int columns = 60 + (int)unit_random_below(&seed, 240);
        const int64_t start_ns = unit_random_below(&seed, INT64_C(1) << 50) - 1000000;
        const int64_t length_ns = 100000 + unit_random_below(&seed, INT64_C(1) << round % 50);
        const struct viewport view =
            viewport_fit((struct interval){start_ns, start_ns + length_ns}, columns);
        const struct interval shown = viewport_time(&view);
        assert_true(shown.start_ns <= start_ns && shown.end_ns >= start_ns + length_ns);
        assert_true((double)length_ns > 0.97 * (double)interval_length(shown));
        assert_int_equal(view.left_ns % view.cell_ns, 0);
    }
}

TEST(zooming_keeps_the_point_and_can_be_undone)
{
    const struct viewport fitted = viewport_fit((struct interval){12345, 3360000000}, 100);
    const int64_t point_ns = 2030000000;
    struct viewport view = fitted;
    for (int step = 0; step < 12; step++) {
        viewport_zoom(&view, 1, point_ns);
        assert_int_equal(viewport_column(&view, point_ns), viewport_column(&fitted, point_ns));
    }
    viewport_zoom(&view, -12, point_ns);
    viewport_pan(&view, 17);
    viewport_pan(&view, -17);
    assert_int_equal(view.cell_ns, fitted.cell_ns);
    assert_int_equal(view.left_ns, fitted.left_ns);
}

TEST(a_confined_view_keeps_the_job_in_sight)
{
    const struct interval job = {0, 1000000};
    struct viewport view = viewport_fit((struct interval){0, 1000}, 100);
    viewport_pan(&view, 5000000);
    viewport_confine(&view, job);
    assert_int_equal(viewport_column(&view, job.end_ns), 50);
    viewport_zoom(&view, -30, 0);
    viewport_confine(&view, job);
    assert_int_equal(view.cell_ns, viewport_fit(job, 100).cell_ns);
}

TEST(extremes_do_not_overflow)
{
    const struct interval times[] = {
        INTERVAL_NOTHING, INTERVAL_EVERYTHING, {5, 5}, {-1, 1}, {0, INT64_MAX}};
    for (size_t i = 0; i < COUNT_OF(times); i++) {
        for (int columns = 0; columns < 3000; columns = 3 * columns + 1) {
            for (int direction = -1; direction <= 1; direction += 2) {
                struct viewport view = viewport_fit(times[i], columns);
                viewport_zoom(&view, 100 * direction, INT64_MAX);
                viewport_pan(&view, direction < 0 ? -INT32_MAX : INT32_MAX);
                viewport_centre(&view, direction < 0 ? -INT64_MAX : INT64_MAX);
                assert_true(view.cell_ns >= 1 && interval_length(viewport_time(&view)) > 0);
                assert_true(axis_choose(viewport_time(&view), view.cell_ns, false).step_ns > 0);
                viewport_confine(&view, times[i]);
                assert_int_equal(view.left_ns % view.cell_ns, 0);
            }
        }
    }
}

TEST(ticks_are_round_and_have_the_digits_that_differ)
{
    struct axis axis = axis_choose((struct interval){0, 3400000000}, 34000000, false);
    assert_string_equal(axis_label(&axis, axis.first_ns).text, "0");
    assert_string_equal(axis_label(&axis, 3 * axis.step_ns).text, "1.5s");
    axis = axis_choose((struct interval){12345670001, 12345770000}, 1000, false);
    assert_string_equal(axis_label(&axis, axis.first_ns).text, "12.34568s");
    axis = axis_choose((struct interval){-450000, 450000}, 9000, false);
    assert_string_equal(axis_label(&axis, axis.first_ns).text, "-400us");
    axis = axis_choose((struct interval){0, 9000}, 10, true);
    assert_string_equal(axis_label(&axis, 3 * axis.step_ns).text, "3");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_fit_holds_everything_and_fills_the_width),
        cmocka_unit_test(zooming_keeps_the_point_and_can_be_undone),
        cmocka_unit_test(a_confined_view_keeps_the_job_in_sight),
        cmocka_unit_test(extremes_do_not_overflow),
        cmocka_unit_test(ticks_are_round_and_have_the_digits_that_differ),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
