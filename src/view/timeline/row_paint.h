/* Turns a row's cells into glyphs and colours. */
#ifndef RANKLINE_VIEW_TIMELINE_ROW_PAINT_H
#define RANKLINE_VIEW_TIMELINE_ROW_PAINT_H

#include "view/timeline/row_cells.h"

/* How much a row shows. Each gives up something of the one before, for fewer changes of colour. */
enum finish {
    FINISH_FINE,   /* edges on eighths, a shade for each microbatch or name, and labels */
    FINISH_WHOLE,  /* edges on whole cells */
    FINISH_PLAIN,  /* one colour for each kind and chunk */
    FINISH_BARE,   /* no labels */
    FINISH_STEADY, /* one colour, which tells the kind only if the row has no other */
};

/* The lines that one source is drawn on. */
struct band {
    struct row_source source;
    struct row_cell *cells; /* one for each column of `area` */
    struct rect area;
    int64_t cell_ns;
    enum finish finish;
    bool on_page; /* its gaps are the page, which parts it from the next rank */
};

/* The finest that suits how crowded the cells are. */
enum finish row_paint_finest(const struct row_cell *cells, int count);

/* Whether it is painted in the colour that stands for several kinds. */
bool row_paint_is_mixed(const struct band *band);

/* Paints no highlights unless `lit`. */
void row_paint(const struct band *band, const struct theme *theme, bool lit, struct canvas *canvas);

/* The shade of some content in a tall row, without highlights; and that of its foot, or NULL. */
struct style row_paint_shade(const struct row_source *source, const struct theme *theme,
                             struct content content, int64_t cell_ns);
const struct style *row_paint_foot(const struct row_source *source, const struct theme *theme,
                                   struct content content);

/* A counter's lane, as bars from zero or its lowest value. */
void row_paint_counter(const struct row_source *source, const struct viewport *viewport,
                       const struct theme *theme, struct rect area, struct canvas *canvas);

#endif
