/* The actions that belong to no one part of the screen. */
#ifndef RANKLINE_VIEW_GENERAL_H
#define RANKLINE_VIEW_GENERAL_H

struct viewer;

/* Undoes one thing, the most passing first. It never quits, since a slow link can turn any key's
 * sequence into an Esc. */
void general_cancel(struct viewer *viewer, int unused);

void general_next_theme(struct viewer *viewer, int unused);
void general_toggle_mouse(struct viewer *viewer, int unused);
void general_repaint(struct viewer *viewer, int unused);
void general_quit(struct viewer *viewer, int unused);

#endif
