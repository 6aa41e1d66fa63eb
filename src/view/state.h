/* All that the viewer remembers. Private to the viewer's own files, each of which looks after one
 * part of it; only the drawing thread touches it. Times are job time. */
#ifndef RANKLINE_VIEW_STATE_H
#define RANKLINE_VIEW_STATE_H

#include "view/background.h"
#include "view/bubbles.h"
#include "view/cause.h"
#include "view/critical_path.h"
#include "view/explanation.h"
#include "view/forecast.h"
#include "view/loading.h"
#include "view/marking.h"
#include "view/open_ranks.h"
#include "view/overlay.h"
#include "view/prompt.h"
#include "view/search.h"
#include "view/selection.h"
#include "view/viewer.h"

/* Where the user is looking: what going back restores. */
struct position {
    struct viewport viewport;
    struct interval fitted; /* what the view was last fitted to */
    int64_t cursor_ns;
    struct selection selection;
    struct number_range steps; /* the ones in view, which the figures are for */
};

enum pane_size { PANE_SIZE_SHARED, PANE_SIZE_LARGE, PANE_SIZE_HIDDEN, PANE_SIZE_COUNT };

/* The parts of the screen. One for which there is no room has no height. */
struct screen {
    int columns;
    int lines;
    struct rect title;
    struct rect body; /* the next four */
    struct rect timeline;
    struct rect legend;
    struct rect tabs;
    struct rect pane;
    struct rect status;
};

/* The timeline's rows, and what they are made from. */
struct arrangement {
    struct rows rows;
    bool stale;
    size_t first_row;
    size_t selected_row; /* an index in `rows`; the selection itself names a rank and a lane */
    bool show_lanes;     /* scroll to the selected rank's lanes once they are there */
    enum row_order order;
    bool folded;
    bool filtered;
    size_t kept_ranks; /* while filtered */
    enum pane_size pane_size;
    struct scope scope; /* that `measure` and the panes are for */
    struct measure measure;
};

/* The microbatch that is lit on every rank. */
struct following {
    int32_t microbatch; /* or UNKNOWN */
    int64_t step;
};

struct drag {
    enum hit_part part; /* where the button went down; HIT_NOTHING while it is up */
    int column;         /* where the pointer was last */
    bool moved;
    struct hit pressed;
};

/* A remark in the status line, until the next key. */
struct remark {
    struct buffer text;
    bool warning;
};

struct viewer {
    struct viewer_options options;
    struct theme theme;
    char *theme_name; /* what `theme` was loaded as; NULL for the default */
    struct bindings keymap;
    struct background background;
    struct loading loading;

    struct subject *measured; /* NULL until a job is loaded */
    struct subject *subject;  /* the one shown: that, or the prediction's */
    struct forecast forecast;

    struct screen screen;
    struct arrangement arrangement;
    struct position position;
    VECTOR(struct position) history;
    bool touched; /* there was input since the job was shown; until then nothing is highlighted */
    bool gliding; /* the last move was a pan or zoom, and further ones belong with it */
    struct explanation explanation;
    struct marking marking;
    struct following following;
    struct open_ranks open_ranks;
    struct bubbles bubbles;
    struct critical_path critical_path;
    struct search search;
    struct cause cause;
    struct panes panes;

    struct prompt prompt;
    struct overlay overlay;
    struct drag drag;
    struct remark remark;

    struct viewer_requests requests;
    int64_t changed_ms; /* since when a frame has been due, or -1 */
    int64_t drawn_ms;
};

/* Each sets the remark. */
void state_remark(struct viewer *viewer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void state_warn(struct viewer *viewer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Forgets the job shown so far, and starts on `subject`, which it takes and which may be NULL. */
void state_set_job(struct viewer *viewer, struct subject *subject);

/* Shows the measured job or its prediction, and forgets what was worked out for the other. */
void state_show(struct viewer *viewer, struct subject *subject);

/* The steps in view or the marked range, within what the options chose. */
struct scope state_scope(const struct viewer *viewer);

/* The timeline as it is to be painted. The rows must not be stale. */
struct scene state_scene(const struct viewer *viewer);

static inline const struct job *state_job(const struct viewer *viewer)
{
    return viewer->subject->job;
}

static inline struct style state_style(const struct viewer *viewer, enum theme_role role)
{
    return viewer->theme.styles[role];
}

#endif
