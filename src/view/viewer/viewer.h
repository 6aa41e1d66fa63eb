/* The viewer, without a terminal: input goes in and a canvas comes out. One thread calls all of
 * this; whatever is slow runs in the background and wakes that thread through a descriptor.
 *
 *     viewer_resize
 *     until it quits or fails:
 *         if viewer_needs_drawing: viewer_draw, and show the canvas
 *         poll the keyboard and viewer_wake_descriptor, for at most viewer_timeout_ms
 *         viewer_input for every key that is waiting
 *         viewer_update
 *         act on viewer_take_requests
 */
#ifndef RANKLINE_VIEW_VIEWER_VIEWER_H
#define RANKLINE_VIEW_VIEWER_VIEWER_H

#include "load/load.h"
#include "view/common/context.h"

struct viewer;

/* Returns at once, and discovers and loads in the background. It copies the request and sets its
 * `keep_details` and `memory_bytes`. NULL, with the cause, for a bad theme or a lack of pipes. */
struct viewer *viewer_open(const struct load_request *request, const struct viewer_options *options,
                           struct error *error);

/* The same for a finished job, which the viewer owns from now on, even if it gives NULL. */
struct viewer *viewer_show(struct job *job, const struct viewer_options *options,
                           struct error *error);

/* Cancels background work and frees everything. False if some of that work would not stop within a
 * moment, as a read from a silent pipe does not: then nothing was freed, and the caller must end
 * the process without freeing what the request and the options point to. */
bool viewer_close(struct viewer *viewer);

/* Lowers what the options asked for to what the terminal turned out to have. */
void viewer_limit_colours(struct viewer *viewer, enum colour_depth depth);

/* Shows a remark in the status line until the next key, such as which TERM was used instead. */
void viewer_tell(struct viewer *viewer, const char *text);

void viewer_resize(struct viewer *viewer, int columns, int lines);
void viewer_input(struct viewer *viewer, struct input input);

/* Readable once background work has finished. viewer_update drains it. */
int viewer_wake_descriptor(const struct viewer *viewer);

/* How long to wait at most before the next viewer_update: -1, for ever, unless progress shows or
 * files are followed. */
int viewer_timeout_ms(const struct viewer *viewer);

/* Takes in finished background work and starts what the input so far calls for. Never blocks. */
void viewer_update(struct viewer *viewer);

bool viewer_needs_drawing(const struct viewer *viewer);

/* Resets the canvas to the viewer's size and paints all of it. */
void viewer_draw(struct viewer *viewer, struct canvas *canvas);

struct viewer_requests viewer_take_requests(struct viewer *viewer);

/* Why nothing could be shown, for the caller to print with status 1; or NULL. Unsanitised. */
const struct error *viewer_failure(const struct viewer *viewer);

/* The problems and notes of the job last shown, or NULL if none was. */
const struct problems *viewer_problems(const struct viewer *viewer);

/* Updates until no background work is left. */
void viewer_settle(struct viewer *viewer);

/* Its state, for tests to check. */
struct viewer_state *viewer_state(struct viewer *viewer);

#endif
