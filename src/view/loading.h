/* Finding runs and loading one, in the background. A run with step folders is loaded a folder at a
 * time, the last first. */
#ifndef RANKLINE_VIEW_LOADING_H
#define RANKLINE_VIEW_LOADING_H

#include "load/load.h"
#include "view/canvas/canvas.h"

struct viewer;

#define LOADING_ALL_FOLDERS SIZE_MAX

/* What to load from a discovery. */
struct portion {
    size_t run;
    size_t folder; /* an index in the run's step folders, or LOADING_ALL_FOLDERS */
};

struct loading {
    struct load_request request;
    struct discovery *discovery; /* NULL until it is made, and for a job that came finished */
    struct portion shown;
    struct portion wanted;
    bool failed;
    struct error failure;
};

/* Each is the first thing that a viewer does. The second takes the job. */
void loading_discover(struct viewer *viewer, const struct load_request *request);
void loading_adopt(struct viewer *viewer, struct job *job);

void loading_choose_run(struct viewer *viewer, size_t run);

/* Each is false, and does nothing, if the run has no such step folder. */
bool loading_next_folder(struct viewer *viewer, int direction);
bool loading_numbered_folder(struct viewer *viewer, int64_t number);

/* False if nothing was being loaded. */
bool loading_cancel(struct viewer *viewer);

/* Starts again what was cancelled. */
void loading_retry(struct viewer *viewer);

/* The run that is shown, if it is loaded a folder at a time; else NULL. */
const struct run *loading_folders(const struct loading *loading);

/* Appends "reading: 42%, 3 of 8 files" and gives the share done, or -1 if that is not known. */
double loading_describe(struct buffer *out, const struct viewer *viewer);

/* Paints the body of the screen while there is no job. */
void loading_paint(const struct viewer *viewer, struct canvas *canvas);

void loading_free(struct loading *loading);

#endif
