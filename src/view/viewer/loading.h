/* Finding runs and loading one, in the background. A run with step folders is loaded a folder at a
 * time, the last first. */
#ifndef RANKLINE_VIEW_VIEWER_LOADING_H
#define RANKLINE_VIEW_VIEWER_LOADING_H

#include "load/follow.h"
#include "load/load.h"
#include "view/common/context.h"

#define LOADING_ALL_FOLDERS SIZE_MAX

/* What to load from a discovery. */
struct portion {
    size_t run;
    size_t folder; /* an index in the run's step folders, or LOADING_ALL_FOLDERS */
};

/* How a job follows the one before it. */
enum succession {
    SUCCESSION_OTHER_RUN,
    SUCCESSION_OTHER_FOLDER,
    SUCCESSION_GROWN,    /* the user's place is still in it */
    SUCCESSION_MOVED_ON, /* the user's place was the newest step */
};

struct loading {
    struct context *context;
    struct load_request request;
    struct discovery *discovery; /* NULL until it is made, and for a job that came finished */
    struct follower *follower;   /* NULL for a job that came finished */
    struct discovery *unused;    /* a newer one, found by a poll that was cancelled */
    /* The last that was loaded, or NULL. The viewer shows whichever is here. */
    struct shown_job *job;
    enum succession succession;
    bool polling; /* its task only looks for news, so nobody waits for it */
    int64_t next_poll_ms;
    struct portion shown;
    struct portion wanted;
    bool failed;
    struct error failure; /* why it failed, or why it is still waiting for a first job */
};

/* Each is the first thing that a viewer does. The second takes the job. */
void loading_discover(struct loading *loading, const struct load_request *request);
void loading_adopt(struct loading *loading, struct job *job);

void loading_choose_run(struct loading *loading, size_t run);

/* Each is false, and does nothing, if the run has no such step folder. */
bool loading_next_folder(struct loading *loading, int direction);
bool loading_numbered_folder(struct loading *loading, int64_t number);

/* False if nothing was being loaded. */
bool loading_cancel(struct loading *loading);

/* Whether there are several runs; and whether nothing can be shown until one of them is chosen. */
bool loading_has_runs(const struct loading *loading);
bool loading_awaits_choice(const struct loading *loading);

bool loading_is_busy(const struct loading *loading);

/* Looks for new files and lines, and loads the run again if there are any: at its newest step
 * folder if `moves_on`. The first is the user's key. The second does so in silence, for following.
 */
void loading_reload(struct loading *loading, bool moves_on);
void loading_poll(struct loading *loading, bool moves_on);

/* Milliseconds until that is due, or -1. */
int64_t loading_time_to_poll(const struct loading *loading);

/* Starts again what was cancelled. */
void loading_retry(struct loading *loading);

/* The run that is shown, if it is loaded a folder at a time; else NULL. */
const struct run *loading_folders(const struct loading *loading);

/* Appends "reading: 42%, 3 of 8 files" and gives the share done, or -1 if that is not known. */
double loading_describe(struct buffer *out, const struct loading *loading);

/* Paints the body of the screen while there is no job. */
void loading_paint(const struct loading *loading, struct canvas *canvas, struct rect body);

void loading_free(struct loading *loading);

#endif
