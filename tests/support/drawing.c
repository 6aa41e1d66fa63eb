#include "support/drawing.h"

#include "base/memory.h"
#include "base/text.h"
#include "support/unit.h"

struct job *drawing_job(size_t ranks)
{
    struct job *job = job_new("made by hand");
    for (int32_t i = 0; i < (int32_t)ranks; i++) {
        struct rank *rank = rank_new(NULL);
        rank->place = (struct place){i, i, 0, 0, 0};
        rank->busy_from = BUSY_LABELS;
        rank->time_base = TIME_FROM_ZERO;
        rank->extent = (struct interval){0, 0};
        VECTOR_PUSH(&job->ranks, rank);
    }
    job->pp_size = (int32_t)ranks;
    job->complete = true;
    return job;
}

struct work_item *drawing_add_item(struct rank *rank, enum work_kind kind, int32_t microbatch,
                                   int64_t start_ns, int64_t end_ns)
{
    const struct work work = {kind, rank->place.pp_rank, 0, microbatch, UNKNOWN, UNKNOWN};
    const struct interval time = {start_ns, end_ns};
    VECTOR_PUSH(&rank->items, (struct work_item){work, start_ns, end_ns, end_ns - start_ns, 0,
                                                 NAME_EMPTY, .undoes = UNKNOWN});
    struct rank_step *step = rank_ensure_step(rank, 0);
    intervals_add(&step->busy, time);
    step->extent = rank->extent = interval_cover(rank->extent, time);
    return &VECTOR_LAST(&rank->items);
}

struct span *drawing_add_span(struct detail *detail, size_t track, const char *name,
                              int64_t start_ns, int64_t end_ns)
{
    struct spans *spans = &detail->tracks.at[track].spans;
    detail_add_span(detail, spans,
                    &(struct span_fields){.start_ns = start_ns,
                                          .end_ns = end_ns,
                                          .name = names_intern_text(&detail->names, name),
                                          .span_class = CLASS_OTHER});
    return &VECTOR_LAST(spans);
}

void drawing_add_call_mark(struct detail *detail, size_t track, const char *operation,
                           uint64_t request, int64_t time_ns)
{
    struct facts facts = FACTS_UNKNOWN;
    facts.request = request;
    facts.operation = names_intern_text(&detail->names, operation);
    const struct span_fields mark = {.start_ns = time_ns,
                                     .end_ns = time_ns,
                                     .name = facts.operation,
                                     .facts = detail_add_facts(detail, &facts),
                                     .span_class = CLASS_COLLECTIVE};
    detail_add_span(detail, &detail->tracks.at[track].marks, &mark);
}

/* Widens the area until the plot is as wide as the view. */
static void fit_area(struct drawing *drawing)
{
    rows_build(&drawing->rows, &drawing->request);
    while (timeline_plot(&drawing->rows, drawing->scene.area).width <
           drawing->scene.viewport.columns) {
        drawing->scene.area.width++;
    }
    drawing->plot = timeline_plot(&drawing->rows, drawing->scene.area);
    assert_int_equal(drawing->plot.width, drawing->scene.viewport.columns);
}

void drawing_open(struct drawing *drawing, struct job *job, enum colour_depth depth, bool ascii,
                  int columns, int lines, int64_t cell_ns)
{
    job_finish(job);
    *drawing = (struct drawing){.job = job,
                                .timeline = timeline_new(job),
                                .views = memory_alloc(job->ranks.count, sizeof *drawing->views)};
    struct error error;
    assert_int_equal(setenv("XDG_CONFIG_HOME", "/nonexistent", 1), 0);
    assert_true(theme_load(&drawing->theme, NULL, depth, ascii, &error));
    drawing->request = (struct rows_request){.job = job, .views = drawing->views};
    drawing->scene = (struct scene){.rows = &drawing->rows,
                                    .theme = &drawing->theme,
                                    .area = {0, 0, columns, lines + TIMELINE_AXIS_LINES},
                                    .viewport = {0, cell_ns, columns},
                                    .highlights = HIGHLIGHTS_NONE};
    fit_area(drawing);
}

void drawing_open_lanes(struct drawing *drawing)
{
    struct detail *detail = drawing->job->ranks.at[0]->detail;
    detail_sort(detail);
    drawing->lanes = lanes_build(detail, NULL);
    drawing->views[0] = (struct rank_view){.open = true, .lanes = drawing->lanes};
    fit_area(drawing);
}

void drawing_paint(struct drawing *drawing)
{
    const struct rect area = drawing->scene.area;
    rows_build(&drawing->rows, &drawing->request);
    canvas_reset(&drawing->canvas, area.width, area.height, drawing->theme.ascii);
    timeline_paint(drawing->timeline, &drawing->scene, &drawing->canvas);
}

void drawing_close(struct drawing *drawing)
{
    buffer_free(&drawing->text);
    canvas_free(&drawing->canvas);
    rows_free(&drawing->rows);
    lanes_free(drawing->lanes);
    free(drawing->views);
    timeline_free(drawing->timeline);
    job_free(drawing->job);
}

struct canvas_cell drawing_cell(const struct drawing *drawing, int column, int line)
{
    return *canvas_at(&drawing->canvas, drawing->plot.x + column, drawing->plot.y + line);
}

const char *drawing_line(struct drawing *drawing, int line)
{
    buffer_cut(&drawing->text, 0);
    for (int column = 0; column < drawing->plot.width; column++) {
        char bytes[4];
        const uint32_t character = drawing_cell(drawing, column, line).character;
        if (character != CANVAS_WIDE_TAIL) {
            buffer_add(&drawing->text, bytes, text_encode(character, bytes));
        }
    }
    return buffer_text(&drawing->text);
}
