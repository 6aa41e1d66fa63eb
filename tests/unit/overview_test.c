/* The strip of step times and the map of ranks. */
#include "support/unit.h"

#include "support/drawing.h"
#include "view/timeline/rank_map.h"
#include "view/timeline/step_times.h"

#include <locale.h>
#include <stdio.h>
#include <string.h>

static struct theme dark_theme(void)
{
    struct theme theme;
    struct error error;
    assert_int_equal(setenv("XDG_CONFIG_HOME", "/nonexistent", 1), 0);
    assert_true(theme_load(&theme, NULL, COLOURS_256, false, &error));
    return theme;
}

TEST(an_unusual_step_and_the_view_show_among_any_number)
{
    const struct theme theme = dark_theme();
    for (int64_t count = 4; count < 5000; count *= 3) {
        struct measure steps = {0};
        for (int64_t i = 0; i < count; i++) {
            VECTOR_PUSH(&steps.steps,
                        (struct step_measure){.number = i,
                                              .window = {1000 * i, 1000 * i + 100},
                                              .iteration_ns = i == count / 2 ? 1000 : 110,
                                              .unusual = i == count / 2});
        }
        const struct rect area = {0, 0, 80, 1};
        struct canvas canvas = {0};
        canvas_reset(&canvas, area.width, area.height, false);
        step_times_paint(&steps, steps.steps.at[0].window, &theme, &canvas, area);
        size_t marked = 0;
        for (int x = 0; x < area.width; x++) {
            const struct canvas_cell *cell = canvas_at(&canvas, x, 0);
            const size_t step = step_times_at(&steps, area, x);
            const int colour =
                cell->character == ' ' ? cell->style.background : cell->style.foreground;
            if (step != SIZE_MAX && colour != theme.styles[THEME_TEXT].background) {
                const bool unusual = colour == theme.styles[THEME_WARNING].foreground;
                assert_int_equal(unusual, step == (size_t)count / 2);
                assert_int_equal(colour == theme.styles[THEME_ACCENT].foreground, step == 0);
                marked += unusual;
            }
        }
        assert_in_range(marked, 1, 3);
        canvas_free(&canvas);
        measure_free(&steps);
    }
}

/* Four stages of which the last has twice the work, eight ranks to a host, and one slow rank. */
static struct job *many_ranks(size_t count, size_t slow, struct measure *measure)
{
    struct job *job = drawing_job(count);
    job->pp_size = 4;
    for (size_t i = 0; i < count; i++) {
        struct rank *rank = job->ranks.at[i];
        char host[32];
        snprintf(host, sizeof host, "node%zu", i / 8);
        rank->host = names_intern_text(&rank->names, host);
        rank->place.pp_rank = (int32_t)(i % 4);
        VECTOR_PUSH(&measure->ranks,
                    (struct rank_measure){.busy_ns = (i % 4 == 3 ? 2000 : 1000) +
                                                     (i == slow ? 300 : (int64_t)i % 7)});
    }
    return job;
}

static void check_map(const struct rank_map *map, size_t slow, struct rect area)
{
    const struct theme theme = dark_theme();
    struct canvas canvas = {0};
    canvas_reset(&canvas, area.width, area.height, false);
    rank_map_paint(map, SIZE_MAX, &theme, &canvas, area);
    assert_true(map->width <= area.width && map->height <= area.height);
    size_t hot = 0;
    for (int at = 0; at < area.width * area.height; at++) {
        if (canvas.cells[at].character == theme.glyphs[GLYPH_SQUARE] &&
            canvas.cells[at].style.foreground != theme.styles[THEME_BORDER].foreground) {
            assert_int_equal(rank_map_at(map, at % area.width, at / area.width), slow);
            hot++;
        }
    }
    assert_int_equal(hot, 1);
    size_t squares = 1;
    for (size_t rank = 0, next; (next = rank_map_neighbour(map, rank, 1, 0)) != rank; rank = next) {
        squares++;
    }
    assert_int_equal(squares, map->squares.count);
    canvas_free(&canvas);
}

TEST(the_slow_rank_alone_is_hot_and_can_be_reached_in_any_room)
{
    for (size_t count = 16; count < 5000; count *= 4) {
        struct measure measure = {0};
        struct job *job = many_ranks(count, count / 2 + 1, &measure);
        struct rank_map map = {0};
        for (int way = 0; way < 12; way++) {
            const struct rect area = {0, 0, way % 3 == 0 ? 20 : 60 * (way % 3), way < 6 ? 2 : 9};
            rank_map_build(&map, job, &measure, way % 2 == 0, area.width, area.height);
            check_map(&map, count / 2 + 1, area);
            assert_true(map.ranks_per_square * map.squares.count >= count);
            assert_true(map.ranks_per_square == 1 || map.squares.at[0].named || map.height <= 3);
        }
        rank_map_build(&map, job, &measure, false, 2 * (int)count, 5);
        assert_int_equal(rank_map_neighbour(&map, 4, 0, 1), 5);
        rank_map_build(&map, job, &measure, false, 80, 1);
        assert_int_equal(map.height, 0);
        rank_map_free(&map);
        measure_free(&measure);
        job_free(job);
    }
}

TEST(without_a_pipeline_the_rank_that_does_not_wait_is_hot)
{
    struct measure measure = {.exposed_wait_ns = 400};
    struct job *job = drawing_job(40);
    for (size_t i = 0; i < job->ranks.count; i++) {
        job->ranks.at[i]->place.pp_rank = 0;
        VECTOR_PUSH(&measure.ranks, (struct rank_measure){.window_ns = 1000,
                                                          .busy_ns = 500,
                                                          .exposed_wait_ns = i == 17 ? 0 : 400});
    }
    job->pp_size = 1;
    job->busy_from = BUSY_KERNELS;
    struct rank_map map = {0};
    rank_map_build(&map, job, &measure, false, 80, 4);
    check_map(&map, 17, (struct rect){0, 0, 80, 4});
    /* Nothing of one measure is left in the map of the next. */
    for (size_t i = 0; i < measure.ranks.count; i++) {
        measure.ranks.at[i].exposed_wait_ns = i == 3 ? 0 : 400;
    }
    rank_map_build(&map, job, &measure, false, 80, 4);
    check_map(&map, 3, (struct rect){0, 0, 80, 4});
    rank_map_free(&map);
    measure_free(&measure);
    job_free(job);
}

int main(void)
{
    setlocale(LC_CTYPE, "C.UTF-8");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_unusual_step_and_the_view_show_among_any_number),
        cmocka_unit_test(the_slow_rank_alone_is_hot_and_can_be_reached_in_any_room),
        cmocka_unit_test(without_a_pipeline_the_rank_that_does_not_wait_is_hot),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
