/* Keeps up with a job that is still writing. Cluster file systems send no events, so it polls; each
 * discovery that it gives is loaded by reading only what is new. */
#ifndef RANKLINE_LOAD_FOLLOW_H
#define RANKLINE_LOAD_FOLLOW_H

#include "load/load.h"

/* A file or folder that is unfinished is waited for until it has been still for this long. */
#define FOLLOW_PATIENCE_S 60

/* So that memory stays bounded, only this many of a rank's newest cycles stay, or of the parts that
 * its log is cut into. Step folders need no bound, as they are loaded one at a time. */
#define FOLLOW_MOST_CYCLES 64
#define FOLLOW_LOG_PART_KIB 128

struct follower;

/* Copies the request. Unless it is `continuous`, nothing is waited for and nothing is left behind.
 */
struct follower *follower_new(const struct load_request *request, bool continuous);

/* No load of its discoveries may be running. They and their jobs may outlive it, but not be loaded.
 */
void follower_free(struct follower *follower);

enum follow_result { FOLLOW_SAME, FOLLOW_NEW, FOLLOW_FAILED };

/* Takes the place of load_discover; one thread at a time may call it. Only FOLLOW_NEW gives a
 * discovery, which is the caller's. The first poll is never FOLLOW_SAME. */
enum follow_result follower_poll(struct follower *follower, struct progress *progress,
                                 struct discovery **found, struct error *error);

/* How long to leave the file system in peace before the next poll. */
int64_t follower_pause_ns(const struct follower *follower);

#endif
