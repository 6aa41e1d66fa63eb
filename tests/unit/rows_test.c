#include "support/unit.h"

#include "support/drawing.h"

/* Six ranks in two stages, with the stage changing fastest. */
struct fixture {
    struct job *job;
    struct measure measure;
    struct rank_view views[6];
    struct rows_request request;
    struct rows rows;
};

static void open_fixture(struct fixture *fixture)
{
    static const double bubbles[] = {0.5, 0.1, 0.3, 0.2, 0.4, 0.6};
    *fixture = (struct fixture){.job = drawing_job(6)};
    for (int32_t i = 0; i < 6; i++) {
        fixture->job->ranks.at[i]->place.pp_rank = i % 2;
        VECTOR_PUSH(&fixture->measure.ranks, (struct rank_measure){.bubble = bubbles[i]});
    }
    fixture->request = (struct rows_request){
        .job = fixture->job, .measure = &fixture->measure, .views = fixture->views};
}

static void close_fixture(struct fixture *fixture)
{
    rows_free(&fixture->rows);
    measure_free(&fixture->measure);
    job_free(fixture->job);
}

static void assert_ranks(struct fixture *fixture, const char *expected)
{
    rows_build(&fixture->rows, &fixture->request);
    struct buffer ranks = {0};
    for (size_t i = 0; i < fixture->rows.list.count; i++) {
        buffer_format(&ranks, "%zu", fixture->rows.list.at[i].rank_index);
    }
    assert_string_equal(buffer_text(&ranks), expected);
    buffer_free(&ranks);
}

TEST(rows_sort_and_filter)
{
    struct fixture fixture;
    open_fixture(&fixture);
    assert_ranks(&fixture, "024135");
    fixture.request.order = ORDER_RANK;
    assert_ranks(&fixture, "012345");
    fixture.request.order = ORDER_BUBBLE;
    fixture.views[4].hidden = true;
    assert_ranks(&fixture, "50231");
    assert_int_equal(rows_find_rank(&fixture.rows, 4), SIZE_MAX);
    close_fixture(&fixture);
}

TEST(a_folded_stage_shows_its_busiest_rank_unless_another_is_wanted)
{
    struct fixture fixture;
    open_fixture(&fixture);
    assert_true(rows_can_fold(fixture.job));
    assert_false(rows_start_folded(fixture.job));
    fixture.request.folded = true;
    assert_ranks(&fixture, "21");
    assert_int_equal(fixture.rows.list.at[0].members, 3);
    assert_float_equal(fixture.rows.list.at[0].bubble, 0.4, 1e-6);
    fixture.views[5].open = true;
    assert_ranks(&fixture, "255");
    assert_int_equal(fixture.rows.list.at[2].kind, ROW_MESSAGE);
    fixture.views[3].pinned = true;
    assert_ranks(&fixture, "23");
    close_fixture(&fixture);
}

TEST(few_ranks_get_taller_rows_and_many_scroll)
{
    struct fixture fixture;
    open_fixture(&fixture);
    const struct rows *rows = &fixture.rows;
    fixture.request.lines = 13;
    assert_ranks(&fixture, "024135");
    assert_int_equal(rows->lines, 12);
    assert_int_equal(rows_at_line(rows, 5), 2);
    assert_int_equal(rows_at_line(rows, 12), SIZE_MAX);
    assert_int_equal(rows_scroll(rows, 0, 4, 5), 3);
    assert_int_equal(rows_scroll(rows, 3, 1, 5), 1);
    assert_int_equal(rows_scroll(rows, 5, SIZE_MAX, 6), 3);
    assert_int_equal(rows_scroll(rows, 0, 5, 0), 5);
    close_fixture(&fixture);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_sort_and_filter),
        cmocka_unit_test(a_folded_stage_shows_its_busiest_rank_unless_another_is_wanted),
        cmocka_unit_test(few_ranks_get_taller_rows_and_many_scroll),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
