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
    fixture.views[3].suspect = true;
    assert_ranks(&fixture, "35021");
    fixture.request.folded = true;
    assert_ranks(&fixture, "32");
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
    fixture.views[3].stands_for_stage = true;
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

/* The profiler's own track, then a thread: the user's frame, a library's, and two operators. */
static struct lanes *open_with_frames(struct fixture *fixture, size_t rank_index)
{
    struct detail *detail = fixture->job->ranks.at[rank_index]->detail;
    drawing_add_span(detail, detail_add_track(detail, TRACK_THREAD, "profiler"), "all", 0, 100)
        ->role = ROLE_RECORDING;
    const size_t thread = detail_add_track(detail, TRACK_THREAD, "main");
    drawing_add_span(detail, thread, "train.py(1): run", 0, 100)->role = ROLE_PYTHON;
    drawing_add_span(detail, thread, "torch/x.py(1): call", 10, 60)->role = ROLE_PYTHON;
    drawing_add_span(detail, thread, "short", 10, 20);
    drawing_add_span(detail, thread, "long", 20, 50);
    struct lanes *lanes = lanes_build(detail, NULL);
    fixture->views[rank_index] = (struct rank_view){.open = true, .lanes = lanes};
    return lanes;
}

static const char *name_at(const struct lanes *lanes, size_t lane, size_t entry)
{
    return names_text(&lanes->detail->names, lanes_span(lanes, lane, entry)->name);
}

/* The first span of each lane row. */
static void assert_lanes(struct fixture *fixture, const char *expected)
{
    rows_build(&fixture->rows, &fixture->request);
    struct buffer names = {0};
    for (const struct row *row = fixture->rows.list.at; row <= &VECTOR_LAST(&fixture->rows.list);
         row++) {
        if (row->kind == ROW_LANE) {
            buffer_format(&names, "%.5s ", name_at(row->lanes, row->lane, 0));
        }
    }
    assert_string_equal(buffer_text(&names), expected);
    buffer_free(&names);
}

TEST(lanes_come_useful_first_folded_and_only_if_in_view)
{
    struct fixture fixture;
    open_fixture(&fixture);
    struct lanes *lanes = open_with_frames(&fixture, 0);
    assert_lanes(&fixture, "train short ");
    fixture.request.all_frames = true;
    assert_lanes(&fixture, "train torch short all ");
    const struct row_id operators = {0, fixture.rows.list.at[3].lane};
    fixture.request.seen = (struct interval){70, 90};
    assert_lanes(&fixture, "train all ");
    fixture.request.kept = &operators;
    assert_lanes(&fixture, "train short all ");
    fixture.request.kept = NULL;
    fixture.request.seen = (struct interval){200, 300};
    assert_lanes(&fixture, "");
    assert_string_equal(fixture.rows.list.at[1].message, "no spans in view");
    lanes_free(lanes);
    close_fixture(&fixture);
}

TEST(going_in_and_out_follows_the_layout)
{
    struct fixture fixture;
    open_fixture(&fixture);
    struct lanes *lanes = open_with_frames(&fixture, 0);
    size_t lane = 0;
    size_t entry = 0;
    assert_true(lanes_child(lanes, lane, entry, &lane, &entry));
    assert_string_equal(name_at(lanes, lane, entry), "long");
    assert_false(lanes_child(lanes, lane, entry, &lane, &entry));
    assert_true(lanes_refold(lanes, true, &lane, &entry));
    assert_string_equal(name_at(lanes, lane, entry), "long");
    assert_true(lanes_parent(lanes, lane, entry, &lane, &entry));
    assert_string_equal(name_at(lanes, lane, entry), "torch/x.py(1): call");
    assert_true(lanes_refold(lanes, false, &lane, &entry));
    assert_true(lane == 0 && entry == 0);
    assert_true(lanes_longest_within(lanes, (struct interval){5, 30}, false, &lane, &entry));
    assert_string_equal(name_at(lanes, lane, entry), "short");
    lanes_free(lanes);
    close_fixture(&fixture);
}

TEST(pinned_rows_come_first_and_do_not_scroll)
{
    struct fixture fixture;
    open_fixture(&fixture);
    struct lanes *lanes = open_with_frames(&fixture, 1);
    const struct rows *rows = &fixture.rows;
    fixture.request.pins = (const struct row_id[]){{5, ROW_NO_LANE}, {1, 1}};
    fixture.request.pin_count = 2;
    fixture.request.lines = 5;
    assert_ranks(&fixture, "51024113");
    assert_int_equal(rows_find_lane(rows, 1, 1), 1);
    assert_int_equal(rows_find_rank(rows, 1), 5);
    const size_t first = rows_scroll(rows, 0, 7, 5);
    assert_int_equal(rows_scroll(rows, first, 0, 5), first);
    static const size_t shown[] = {0, 1, 5, 6, 7};
    size_t row = rows_first_shown(rows, first);
    for (int line = 0; line < 5; line++, row = rows_next_shown(rows, first, row)) {
        assert_int_equal(row, shown[line]);
        assert_int_equal(rows_shown_at(rows, first, line), row);
        assert_int_equal(rows_line_of(rows, first, row), line);
    }
    fixture.request.lines = 3;
    assert_ranks(&fixture, "51024113");
    assert_int_equal(rows->fixed, 0);
    lanes_free(lanes);
    close_fixture(&fixture);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_sort_and_filter),
        cmocka_unit_test(a_folded_stage_shows_its_busiest_rank_unless_another_is_wanted),
        cmocka_unit_test(few_ranks_get_taller_rows_and_many_scroll),
        cmocka_unit_test(lanes_come_useful_first_folded_and_only_if_in_view),
        cmocka_unit_test(going_in_and_out_follows_the_layout),
        cmocka_unit_test(pinned_rows_come_first_and_do_not_scroll),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
