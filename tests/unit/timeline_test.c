/* What rank rows and lanes look like. */
#include "support/unit.h"

#include "support/drawing.h"

#include <locale.h>
#include <string.h>

#define LEFT_BLOCKS 0x2590
#define RIGHT_EIGHTH 0x2595
#define BOTTOM_BLOCKS 0x2580

static int16_t colour_of(const struct drawing *drawing, enum ink ink, size_t shade)
{
    return drawing->theme.inks[ink].at[shade].background;
}

/* How much of a cell is in the bubble's colour, judged from its glyph and style alone. */
static double idle_share(const struct drawing *drawing, int column)
{
    const struct canvas_cell cell = drawing_cell(drawing, column, 0);
    const int16_t idle = colour_of(drawing, INK_IDLE, 0);
    double front = cell.character == RIGHT_EIGHTH ? 1.0 / 8 : 0;
    if (cell.character > BOTTOM_BLOCKS && cell.character < LEFT_BLOCKS) {
        const uint32_t from_left = LEFT_BLOCKS - cell.character;
        front = (from_left < 8 ? from_left : cell.character - BOTTOM_BLOCKS) / 8.0;
    }
    return front * (cell.style.foreground == idle) + (1 - front) * (cell.style.background == idle);
}

static struct job *small_pipeline(void)
{
    struct job *job = drawing_job(1);
    struct rank *rank = job->ranks.at[0];
    drawing_add_item(rank, WORK_FORWARD, 0, 0, 400);
    drawing_add_item(rank, WORK_FORWARD, 1, 400, 800)->work.chunk = 1;
    drawing_add_item(rank, WORK_BACKWARD, 0, 1200, 1800);
    drawing_add_item(rank, WORK_WEIGHT_GRAD, 0, 1800, 2100);
    intervals_add(&rank->waits, (struct interval){1000, 1200});
    intervals_add(&rank->optimizer, (struct interval){2100, 2300});
    intervals_add(&rank->unrecorded, (struct interval){2300, 2500});
    return job;
}

TEST(glyphs_carry_the_meaning_without_colour)
{
    struct drawing drawing;
    drawing_open(&drawing, small_pipeline(), COLOURS_NONE, true, 26, 1, 100);
    drawing_paint(&drawing);
    assert_string_equal(drawing_line(&drawing, 0), "F0--F1~~..,,B0====W0+oo??.");
    drawing_close(&drawing);
}

TEST(colours_go_by_kind_microbatch_and_chunk)
{
    struct drawing drawing;
    drawing_open(&drawing, small_pipeline(), COLOURS_256, false, 26, 1, 100);
    drawing_paint(&drawing);
    assert_string_equal(drawing_line(&drawing, 0), " F0  F1   \u2508\u2508  B0  W0   ?? ");
    assert_int_equal(drawing_cell(&drawing, 0, 0).style.background,
                     colour_of(&drawing, INK_FORWARD, 0));
    assert_int_equal(drawing_cell(&drawing, 4, 0).style.background,
                     drawing.theme.later[INK_FORWARD].at[1].background);
    assert_int_equal(drawing_cell(&drawing, 12, 0).style.background,
                     colour_of(&drawing, INK_BACKWARD, 0));
    assert_int_equal(drawing_cell(&drawing, 11, 0).style.background,
                     colour_of(&drawing, INK_IDLE, 0));
    drawing_close(&drawing);
}

TEST(a_tall_row_tells_a_later_chunk_by_its_foot_unless_the_theme_is_of_format_1)
{
    struct drawing drawing;
    drawing_open(&drawing, small_pipeline(), COLOURS_256, false, 26, 3, 100);
    const int16_t first = colour_of(&drawing, INK_FORWARD, 1);
    const struct shades *later = &drawing.theme.later[INK_FORWARD];
    drawing.request.lines = 4;
    drawing_paint(&drawing);
    assert_int_equal(drawing_cell(&drawing, 4, 0).style.background, first);
    assert_int_equal(drawing_cell(&drawing, 4, 2).character, BOTTOM_BLOCKS + 4);
    assert_int_equal(drawing_cell(&drawing, 4, 2).style.foreground, later->at[0].background);
    assert_int_equal(drawing_cell(&drawing, 3, 2).character, ' ');
    drawing.theme.is_format_1 = true;
    drawing_paint(&drawing);
    assert_int_equal(drawing_cell(&drawing, 4, 0).style.background, later->at[1].background);
    drawing_close(&drawing);
}

TEST(narrow_work_takes_one_shade_unless_the_theme_is_of_format_1)
{
    struct job *job = drawing_job(1);
    drawing_add_item(job->ranks.at[0], WORK_FORWARD, 0, 0, 100);
    drawing_add_item(job->ranks.at[0], WORK_FORWARD, 1, 100, 200);
    struct drawing drawing;
    drawing_open(&drawing, job, COLOURS_256, false, 4, 2, 100);
    for (int format = 2; format > 0; format--) {
        drawing.theme.is_format_1 = format == 1;
        drawing_paint(&drawing);
        assert_int_equal(drawing_cell(&drawing, 0, 0).style.background ==
                             drawing_cell(&drawing, 1, 0).style.background,
                         format == 2);
    }
    drawing_close(&drawing);
}

TEST(edges_fall_on_eighths)
{
    for (int64_t eighths = 1; eighths < 8; eighths++) {
        struct job *job = drawing_job(1);
        drawing_add_item(job->ranks.at[0], WORK_FORWARD, 0, 10 * eighths, 800 + 10 * eighths);
        struct drawing drawing;
        drawing_open(&drawing, job, COLOURS_256, false, 20, 1, 80);
        drawing_paint(&drawing);
        assert_true(idle_share(&drawing, 0) == (double)eighths / 8);
        assert_true(idle_share(&drawing, 10) == 1 - (double)eighths / 8);
        drawing_close(&drawing);
    }
}

/* Items of every size from a hundredth of a cell to several cells, now and then with a gap. */
static struct job *random_pipeline(uint64_t *seed, size_t ranks, int64_t longest_ns, int64_t end_ns)
{
    struct job *job = drawing_job(ranks);
    for (size_t rank = 0; rank < ranks; rank++) {
        for (int64_t time_ns = 0; time_ns < end_ns;) {
            const int64_t length_ns = 1 + unit_random_below(seed, longest_ns);
            const enum work_kind kind =
                unit_random_below(seed, 2) == 0 ? WORK_FORWARD : WORK_BACKWARD;
            drawing_add_item(job->ranks.at[rank], kind, (int32_t)unit_random_below(seed, 20),
                             time_ns, time_ns + length_ns);
            const bool pauses = unit_random_below(seed, 3000) < longest_ns / 4 + 10;
            time_ns += length_ns + (pauses ? unit_random_below(seed, 1500) : 0);
        }
    }
    return job;
}

static bool shows_gap(const struct drawing *drawing, int column)
{
    if (drawing->theme.depth == COLOURS_NONE) {
        return strchr("._:;", (int)drawing_cell(drawing, column, 0).character) != NULL;
    }
    return idle_share(drawing, column) > 0;
}

TEST(a_bubble_is_never_hidden_and_never_invented)
{
    enum { COLUMNS = 100, CELL_NS = 1000 };
    uint64_t seed = 5;
    for (int round = 0; round < 300; round++) {
        struct job *job =
            random_pipeline(&seed, 1, INT64_C(20) << round % 9, (int64_t)COLUMNS * CELL_NS);
        const bool plain = round % 2 == 0;
        struct drawing drawing;
        drawing_open(&drawing, job, plain ? COLOURS_NONE : COLOURS_256, plain, COLUMNS, 1, CELL_NS);
        drawing_paint(&drawing);
        for (int column = 1; column + 1 < COLUMNS; column++) {
            const int64_t busy_ns = intervals_total(&job->ranks.at[0]->steps.at[0].busy,
                                                    viewport_cell(&drawing.scene.viewport, column));
            if (busy_ns == CELL_NS) {
                assert_false(shows_gap(&drawing, column));
            } else if (busy_ns < CELL_NS * 3 / 8) {
                assert_true(shows_gap(&drawing, column));
            } else if (busy_ns <= CELL_NS * 7 / 10) {
                assert_true(shows_gap(&drawing, column - 1) || shows_gap(&drawing, column) ||
                            shows_gap(&drawing, column + 1));
            }
        }
        drawing_close(&drawing);
    }
}

TEST(short_pauses_show_once_they_add_up)
{
    for (int64_t pause_ns = 5; pause_ns <= 100; pause_ns += 95) {
        struct job *job = drawing_job(1);
        for (int64_t start_ns = 0; start_ns < 30000; start_ns += 700) {
            drawing_add_item(job->ranks.at[0], WORK_FORWARD, 0, start_ns,
                             start_ns + 700 - pause_ns);
        }
        struct drawing drawing;
        drawing_open(&drawing, job, COLOURS_NONE, true, 30, 1, 1000);
        drawing_paint(&drawing);
        assert_int_equal(strpbrk(drawing_line(&drawing, 0), "._;") != NULL, pause_ns == 100);
        drawing_close(&drawing);
    }
}

TEST(a_bubble_made_of_brief_pauses_shows_at_every_zoom)
{
    for (int64_t cell_ns = 50; cell_ns < 40000; cell_ns += cell_ns / 7) {
        for (int plain = 0; plain < 2; plain++) {
            struct job *job = drawing_job(1);
            for (int64_t start_ns = 0; start_ns < 61 * cell_ns; start_ns += 1000) {
                drawing_add_item(job->ranks.at[0], WORK_FORWARD, 0, start_ns, start_ns + 955);
            }
            struct drawing drawing;
            drawing_open(&drawing, job, plain ? COLOURS_NONE : COLOURS_256, plain, 60, 1, cell_ns);
            drawing_paint(&drawing);
            int gaps = 0;
            for (int column = 0; column < 60; column++) {
                gaps += shows_gap(&drawing, column);
            }
            assert_in_range(gaps, cell_ns < 1000 ? 30 * cell_ns / 1000 : 30, 60);
            drawing_close(&drawing);
        }
    }
}

static bool is_label_character(uint32_t character)
{
    return character < 0x80 && character != 0 && strchr("FB0123456789", (int)character) != NULL;
}

/* Each word on the line is one item's label, whole or without its letter, and lies on that item. */
static size_t check_labels(const struct drawing *drawing, int line)
{
    const struct rank *rank = drawing->job->ranks.at[0];
    size_t labels = 0;
    for (int first = 0, end = 0; first < drawing->plot.width; first = end + 1) {
        char word[128] = {0};
        for (end = first; end < drawing->plot.width &&
                          is_label_character(drawing_cell(drawing, end, line).character);
             end++) {
            word[end - first] = (char)drawing_cell(drawing, end, line).character;
        }
        const struct interval time = viewport_cell(&drawing->scene.viewport, first);
        bool found = end == first;
        for (const struct work_item *item = rank->items.at; item <= &VECTOR_LAST(&rank->items);
             item++) {
            const struct work_label label = work_label(&item->work);
            found |= item->start_ns < time.end_ns && item->end_ns > time.start_ns &&
                     (strcmp(word, label.text) == 0 || strcmp(word, label.text + 1) == 0);
        }
        assert_true(found);
        labels += end > first;
    }
    return labels;
}

TEST(labels_never_touch)
{
    uint64_t seed = 9;
    size_t labels = 0;
    for (int round = 0; round < 300; round++) {
        struct drawing drawing;
        drawing_open(&drawing, random_pipeline(&seed, 1, 1500 + 20 * round, 100000),
                     (enum colour_depth)(round % 3), round % 4 == 0, 100, 3, 1000);
        drawing.request.lines = round % 2 == 0 ? 0 : 4;
        drawing_paint(&drawing);
        labels += check_labels(&drawing, round % 2);
        drawing_close(&drawing);
    }
    assert_true(labels > 3000);
}

TEST(a_label_loses_its_letter_first_and_like_items_lose_it_together)
{
    static const char *const lines[] = {"F0 F1 F2 F3 ", "0 1 2 3 ", "     "};
    for (size_t i = 0; i < 3; i++) {
        struct job *job = drawing_job(1);
        const int64_t length_ns = 300 - 100 * (int64_t)i;
        for (int32_t item = 0; item < 4; item++) {
            drawing_add_item(job->ranks.at[0], WORK_FORWARD, item, item * length_ns,
                             (item + 1) * length_ns);
        }
        struct drawing drawing;
        drawing_open(&drawing, job, COLOURS_256, false, 20, 1, 100);
        drawing_paint(&drawing);
        assert_memory_equal(drawing_line(&drawing, 0), lines[i], strlen(lines[i]));
        drawing_close(&drawing);
    }
}

TEST(a_tall_row_takes_eighths_only_for_a_gap_that_would_be_lost)
{
    struct job *job = drawing_job(1);
    drawing_add_item(job->ranks.at[0], WORK_FORWARD, 0, 130, 440);
    drawing_add_item(job->ranks.at[0], WORK_BACKWARD, 0, 440, 1074);
    drawing_add_item(job->ranks.at[0], WORK_FORWARD, 1, 1100, 1570);
    struct drawing drawing;
    drawing_open(&drawing, job, COLOURS_256, false, 20, 3, 100);
    drawing.request.lines = 4;
    drawing_paint(&drawing);
    for (int column = 0; column < 20; column++) {
        assert_int_equal(drawing_cell(&drawing, column, 0).character != ' ', column == 10);
    }
    drawing_close(&drawing);
}

TEST(a_gpu_has_bands_with_calls_by_name_and_idle_time_by_its_part)
{
    struct job *job = drawing_job(1);
    struct rank *rank = job->ranks.at[0];
    rank->busy_from = BUSY_KERNELS;
    rank->extent = (struct interval){0, 4000};
    intervals_add(&rank_ensure_step(rank, 0)->busy, (struct interval){800, 1800});
    intervals_add(&rank->backward, (struct interval){800, 1800});
    intervals_add(&rank->device[CLASS_COLLECTIVE], (struct interval){1400, 3600});
    VECTOR_PUSH(&rank->calls, (struct call){.start_ns = 1400,
                                            .end_ns = 3600,
                                            .on_device = true,
                                            .matched = true,
                                            .transfer_ns = 1200,
                                            .name = names_intern_text(&rank->names, "all_reduce")});
    account_add(&rank->account, (struct interval){0, 800}, PART_DATA);
    account_add(&rank->account, (struct interval){3600, 4000}, PART_PYTHON);
    struct drawing drawing;
    drawing_open(&drawing, job, COLOURS_NONE, true, 40, 2, 100);
    drawing_paint(&drawing);
    assert_string_equal(drawing_line(&drawing, 0), "data dddbackward==,,,,,,all_reduce@@''''");
    drawing.request.lines = 2;
    drawing_paint(&drawing);
    assert_string_equal(drawing_line(&drawing, 0), "data dddbackward==..................''''");
    assert_string_equal(drawing_line(&drawing, 1), "              waiting,,,all_reduce@@    ");
    const struct row *row = &drawing.rows.list.at[0];
    const struct pick call = timeline_pick(drawing.timeline, row, (struct interval){2000, 2100});
    assert_true(call.time.start_ns == 1400 && call.time.end_ns == 3600);
    assert_int_equal(timeline_neighbour(drawing.timeline, row, call, 1).kind, PICK_NOTHING);
    drawing_close(&drawing);
}

TEST(a_crowded_cell_shows_the_class_with_most_time_and_how_busy_it_is)
{
    struct job *job = drawing_job(1);
    for (int64_t cell = 0; cell < 20; cell++) {
        drawing_add_item(job->ranks.at[0], WORK_FORWARD, 0, 1000 * cell, 1000 * cell + 200);
        for (int64_t start_ns = 1000 * cell + 200; start_ns < 1000 * cell + 800; start_ns += 20) {
            drawing_add_item(job->ranks.at[0], WORK_BACKWARD, 3, start_ns, start_ns + 10);
        }
    }
    struct drawing drawing;
    drawing_open(&drawing, job, COLOURS_256, false, 20, 1, 1000);
    drawing_paint(&drawing);
    assert_int_equal(drawing_cell(&drawing, 7, 0).style.foreground,
                     colour_of(&drawing, INK_BACKWARD, 1));
    assert_true(idle_share(&drawing, 7) == 0.5);
    drawing_close(&drawing);
}

TEST(highlights_show_however_small_their_item)
{
    struct job *job = drawing_job(1);
    for (int32_t i = 0; i < 2000; i++) {
        drawing_add_item(job->ranks.at[0], WORK_FORWARD, i, 10 * (int64_t)i, 10 * (int64_t)i + 10);
    }
    struct drawing drawing;
    struct error error;
    drawing_open(&drawing, job, COLOURS_256, false, 20, 1, 1000);
    struct regex *search = regex_compile("^F555$", REGEX_EXACT_CASE, &error);
    struct highlights *highlights = &drawing.scene.highlights;
    highlights->row = 0;
    highlights->picked = (struct interval){2340, 2350};
    highlights->search = search;
    highlights->microbatch = 1234;
    drawing_paint(&drawing);
    for (int column = 0; column < 20; column++) {
        const struct style expected = column == 2    ? drawing.theme.styles[THEME_PICKED]
                                      : column == 5  ? drawing.theme.styles[THEME_MATCH]
                                      : column == 12 ? drawing.theme.inks[INK_FORWARD].at[1]
                                                     : drawing.theme.faded.at[0];
        assert_true(style_equal(drawing_cell(&drawing, column, 0).style, expected));
    }
    regex_free(search);
    drawing_close(&drawing);
}

TEST(a_kernel_is_lit_by_the_name_that_is_shown)
{
    struct job *job = small_pipeline();
    struct detail *detail = job->ranks.at[0]->detail;
    const size_t stream = detail_add_track(detail, TRACK_THREAD, "stream");
    drawing_add_span(detail, stream, "void at::gemm<float>(int)", 0, 1000)->role = ROLE_KERNEL;
    struct drawing drawing;
    struct error error;
    drawing_open(&drawing, job, COLOURS_256, false, 26, 2, 100);
    drawing_open_lanes(&drawing);
    struct regex *search = regex_compile("^gemm$", REGEX_EXACT_CASE, &error);
    drawing.scene.highlights.search = search;
    drawing_paint(&drawing);
    assert_true(style_equal(drawing_cell(&drawing, 0, 1).style, drawing.theme.styles[THEME_MATCH]));
    regex_free(search);
    drawing_close(&drawing);
}

TEST(the_critical_path_keeps_its_colours)
{
    struct drawing drawing;
    drawing_open(&drawing, small_pipeline(), COLOURS_256, false, 26, 1, 100);
    drawing.scene.highlights.critical = &(struct intervals){&(struct interval){1200, 1800}, 1, 1};
    drawing_paint(&drawing);
    assert_true(style_equal(drawing_cell(&drawing, 0, 0).style, drawing.theme.faded.at[0]));
    assert_int_equal(drawing_cell(&drawing, 12, 0).style.background,
                     colour_of(&drawing, INK_BACKWARD, 0));
    drawing_close(&drawing);
}

TEST(kernel_rows_go_by_priority_and_show_overlap_when_tall)
{
    struct job *job = drawing_job(1);
    struct rank *rank = job->ranks.at[0];
    job->busy_from = rank->busy_from = BUSY_KERNELS;
    intervals_add(&rank_ensure_step(rank, 0)->busy, (struct interval){0, 400});
    intervals_add(&rank->device[CLASS_COLLECTIVE], (struct interval){200, 600});
    intervals_add(&rank->device[CLASS_MEMORY], (struct interval){500, 800});
    struct drawing drawing;
    drawing_open(&drawing, job, COLOURS_NONE, true, 20, 3, 100);
    drawing_paint(&drawing);
    assert_string_equal(drawing_line(&drawing, 0), "####@@$$............");
    drawing.request.lines = 4;
    drawing_paint(&drawing);
    assert_string_equal(drawing_line(&drawing, 2), "..@@@@$$............");
    drawing_close(&drawing);
}

TEST(a_speck_of_a_copy_shows_when_selected_but_not_under_a_long_selection)
{
    struct job *job = drawing_job(1);
    struct rank *rank = job->ranks.at[0];
    job->busy_from = rank->busy_from = BUSY_KERNELS;
    intervals_add(&rank_ensure_step(rank, 0)->busy, (struct interval){0, 400});
    intervals_add(&rank->device[CLASS_MEMORY], (struct interval){650, 652});
    struct drawing drawing;
    drawing_open(&drawing, job, COLOURS_NONE, true, 10, 2, 100);
    drawing.scene.highlights.row = 0;
    drawing.scene.highlights.picked = (struct interval){400, 1000};
    drawing_paint(&drawing);
    assert_string_equal(drawing_line(&drawing, 0), "####......");
    drawing.scene.highlights.picked = (struct interval){650, 652};
    drawing_paint(&drawing);
    assert_string_equal(drawing_line(&drawing, 0), "####.._...");
    drawing_close(&drawing);
}

TEST(lanes_show_nesting_waits_calls_and_counters)
{
    struct job *job = small_pipeline();
    struct rank *rank = job->ranks.at[0];
    struct detail *detail = rank->detail;
    const size_t thread = detail_add_track(detail, TRACK_THREAD, "main");
    drawing_add_span(detail, thread, "outer\033", 0, 1000);
    drawing_add_span(detail, thread, "inner", 200, 900);
    drawing_add_span(detail, thread, "recv", 1200, 2400)->span_class = CLASS_P2P;
    VECTOR_PUSH(&rank->calls, (struct call){CALL_RECEIVE, .start_ns = 1200, .end_ns = 2400,
                                            .matched = true, .transfer_ns = 200});
    drawing_add_call_mark(detail, thread, "bcast", 7, 100);
    drawing_add_call_mark(detail, thread, "wait", 7, 1100);
    const size_t counter = detail_add_track(detail, TRACK_COUNTER, "memory");
    VECTOR_PUSH(&detail->tracks.at[counter].samples, (struct sample){200, 5});
    VECTOR_PUSH(&detail->tracks.at[counter].samples, (struct sample){600, 10});
    struct drawing drawing;
    drawing_open(&drawing, job, COLOURS_NONE, true, 26, 6, 100);
    drawing_open_lanes(&drawing);
    drawing_paint(&drawing);
    assert_string_equal(drawing_line(&drawing, 1), "outer?====..recv,,,,,,>>..");
    assert_string_equal(drawing_line(&drawing, 2), "..inner==.................");
    assert_string_equal(drawing_line(&drawing, 3), ".!bcast----!wait..........");
    assert_string_equal(drawing_line(&drawing, 4), "......################....");
    assert_string_equal(drawing_line(&drawing, 5), "..####################....");
    drawing_close(&drawing);
}

TEST(an_inner_lane_of_dust_has_a_row_only_once_it_can_be_seen)
{
    struct job *job = small_pipeline();
    struct detail *detail = job->ranks.at[0]->detail;
    const size_t thread = detail_add_track(detail, TRACK_THREAD, "main");
    drawing_add_span(detail, thread, "outer", 0, 2000);
    drawing_add_span(detail, thread, "speck", 200, 210);
    drawing_add_span(detail, detail_add_track(detail, TRACK_THREAD, "other"), "alone", 200, 210);
    struct drawing drawing;
    drawing_open(&drawing, job, COLOURS_NONE, true, 26, 6, 100);
    drawing_open_lanes(&drawing);
    drawing.request.seen = (struct interval){0, 2600};
    drawing_paint(&drawing);
    assert_int_equal(drawing.rows.list.count, 3);
    drawing.request.seen = (struct interval){100, 360};
    drawing_paint(&drawing);
    assert_int_equal(drawing.rows.list.count, 4);
    drawing_close(&drawing);
}

TEST(memory_is_a_curve_below_its_rank_with_a_mark_where_it_ran_out)
{
    struct job *job = small_pipeline();
    struct rank *rank = job->ranks.at[0];
    VECTOR_PUSH(&rank->memory.curves, (struct memory_curve){0});
    static const struct memory_level levels[] = {{200, 50}, {410, 100}, {420, 10}, {600, 0}};
    VECTOR_APPEND(&rank->memory.curves.at[0].levels, levels, 4);
    VECTOR_PUSH(&rank->memory.failures, (struct memory_failure){.time_ns = 900});
    memory_use_finish(&rank->memory, &rank->names);
    struct drawing drawing;
    drawing_open(&drawing, job, COLOURS_NONE, true, 26, 2, 100);
    drawing_paint(&drawing);
    assert_int_equal(drawing.rows.lines, 1);
    drawing.request.memory = true;
    drawing_paint(&drawing);
    assert_string_equal(drawing_line(&drawing, 1), "  ..|_   !out of memory   ");
    drawing_close(&drawing);
}

TEST(only_the_calls_that_a_rank_was_left_in_have_no_end)
{
    struct job *job = drawing_job(1);
    struct rank *rank = job->ranks.at[0];
    rank->busy_from = BUSY_NONE;
    rank->extent = (struct interval){0, 500};
    for (int64_t i = 0; i < 3; i++) {
        VECTOR_PUSH(&rank->calls,
                    (struct call){.start_ns = 200 * i,
                                  .end_ns = 200 * i,
                                  .unfinished = i != 1,
                                  .name = names_intern_text(&rank->names, "barrier")});
    }
    struct drawing drawing;
    drawing_open(&drawing, job, COLOURS_NONE, true, 20, 1, 100);
    drawing_paint(&drawing);
    assert_string_equal(drawing_line(&drawing, 0), "!.!.barrier}}}}}}}}}");
    drawing_close(&drawing);
}

TEST(picks_follow_what_is_drawn_whatever_the_clock)
{
    struct job *job = small_pipeline();
    job->ranks.at[0]->clock_offset_ns = 300;
    struct drawing drawing;
    drawing_open(&drawing, job, COLOURS_NONE, true, 30, 2, 100);
    drawing_paint(&drawing);
    const int x = drawing.plot.x + (int)strcspn(drawing_line(&drawing, 0), "B");
    const struct row *row = &drawing.rows.list.at[0];
    const struct pick item =
        timeline_pick(drawing.timeline, row, timeline_hit(&drawing.scene, x, 1).time);
    assert_true(item.kind == PICK_ITEM && item.index == 2);
    assert_int_equal(item.time.start_ns, job_time(job, job->ranks.at[0], 1200));
    const struct pick gap =
        timeline_pick(drawing.timeline, row, timeline_hit(&drawing.scene, x - 1, 1).time);
    assert_true(gap.kind == PICK_GAP && interval_length(gap.time) == 400);
    assert_int_equal(timeline_neighbour(drawing.timeline, row, gap, 1).index, 2);
    assert_int_equal(timeline_neighbour(drawing.timeline, row, gap, -1).index, 1);
    const struct pick first = timeline_pick_index(drawing.timeline, row, 0);
    assert_int_equal(timeline_neighbour(drawing.timeline, row, first, -1).kind, PICK_NOTHING);
    assert_int_equal(timeline_hit(&drawing.scene, 0, 1).part, HIT_NAME);
    assert_int_equal(timeline_hit(&drawing.scene, x, 0).part, HIT_AXIS);
    assert_int_equal(timeline_hit(&drawing.scene, x, 2).part, HIT_NOTHING);
    drawing_close(&drawing);
}

TEST(an_item_of_any_kind_or_of_none_is_never_taken_for_a_call)
{
    for (enum work_kind kind = 0; kind < WORK_KIND_COUNT; kind++) {
        for (enum busy_source basis = BUSY_SPANS; basis <= BUSY_LABELS; basis++) {
            struct job *job = drawing_job(1);
            struct rank *rank = job->ranks.at[0];
            rank->busy_from = basis;
            drawing_add_item(rank, kind, UNKNOWN, 0, 1000);
            drawing_add_item(rank, kind, UNKNOWN, 1000, 2000);
            VECTOR_PUSH(&rank->calls,
                        (struct call){CALL_SEND, .start_ns = 2000, .end_ns = 2100,
                                      .name = names_intern_text(&rank->names, "send")});
            struct drawing drawing;
            drawing_open(&drawing, job, COLOURS_256, false, 20, 1, 100);
            drawing_paint(&drawing);
            assert_null(strstr(drawing_line(&drawing, 0), "send"));
            const struct pick pick = timeline_pick(drawing.timeline, &drawing.rows.list.at[0],
                                                   (struct interval){1500, 1600});
            assert_true(pick.kind == PICK_ITEM && pick.index == 1);
            drawing_close(&drawing);
        }
    }
}

TEST(painting_stays_inside_any_area)
{
    uint64_t seed = 6;
    struct drawing drawing;
    drawing_open(&drawing, random_pipeline(&seed, 3, 3000, 60000), COLOURS_8, false, 60, 9, 1000);
    drawing.scene.highlights = (struct highlights){
        .row = 1, .picked = {5000, 9000}, .cursor_ns = 7000, .range = {-5, 900000}};
    for (int width = 0; width < 50; width++) {
        for (int height = 0; height < 8; height++) {
            drawing.scene.area = (struct rect){2, 2, width, height};
            drawing.request.lines = 2 * height;
            rows_build(&drawing.rows, &drawing.request);
            canvas_reset(&drawing.canvas, 60, 12, false);
            timeline_paint(drawing.timeline, &drawing.scene, &drawing.canvas);
            for (int at = 0; at < 60 * 12; at++) {
                assert_true(style_equal(drawing.canvas.cells[at].style, STYLE_PLAIN) ==
                            !rect_holds(drawing.scene.area, at % 60, at / 60));
            }
        }
    }
    drawing_close(&drawing);
}

int main(void)
{
    setlocale(LC_CTYPE, "C.UTF-8");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(glyphs_carry_the_meaning_without_colour),
        cmocka_unit_test(colours_go_by_kind_microbatch_and_chunk),
        cmocka_unit_test(
            a_tall_row_tells_a_later_chunk_by_its_foot_unless_the_theme_is_of_format_1),
        cmocka_unit_test(narrow_work_takes_one_shade_unless_the_theme_is_of_format_1),
        cmocka_unit_test(edges_fall_on_eighths),
        cmocka_unit_test(a_bubble_is_never_hidden_and_never_invented),
        cmocka_unit_test(short_pauses_show_once_they_add_up),
        cmocka_unit_test(a_bubble_made_of_brief_pauses_shows_at_every_zoom),
        cmocka_unit_test(labels_never_touch),
        cmocka_unit_test(a_label_loses_its_letter_first_and_like_items_lose_it_together),
        cmocka_unit_test(a_tall_row_takes_eighths_only_for_a_gap_that_would_be_lost),
        cmocka_unit_test(a_gpu_has_bands_with_calls_by_name_and_idle_time_by_its_part),
        cmocka_unit_test(a_crowded_cell_shows_the_class_with_most_time_and_how_busy_it_is),
        cmocka_unit_test(highlights_show_however_small_their_item),
        cmocka_unit_test(a_kernel_is_lit_by_the_name_that_is_shown),
        cmocka_unit_test(the_critical_path_keeps_its_colours),
        cmocka_unit_test(kernel_rows_go_by_priority_and_show_overlap_when_tall),
        cmocka_unit_test(a_speck_of_a_copy_shows_when_selected_but_not_under_a_long_selection),
        cmocka_unit_test(lanes_show_nesting_waits_calls_and_counters),
        cmocka_unit_test(an_inner_lane_of_dust_has_a_row_only_once_it_can_be_seen),
        cmocka_unit_test(memory_is_a_curve_below_its_rank_with_a_mark_where_it_ran_out),
        cmocka_unit_test(only_the_calls_that_a_rank_was_left_in_have_no_end),
        cmocka_unit_test(picks_follow_what_is_drawn_whatever_the_clock),
        cmocka_unit_test(an_item_of_any_kind_or_of_none_is_never_taken_for_a_call),
        cmocka_unit_test(painting_stays_inside_any_area),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
