/* What most commands do in turn: load a job, ask a question of it, and print the answer. */
#ifndef RANKLINE_CLI_SESSION_H
#define RANKLINE_CLI_SESSION_H

#include "cli/console.h"

/* A job, and the files that it came from. */
struct session {
    struct job *job;
    struct texts inputs; /* all of its run, read or not; listed only for a command that writes */
};

/* Loads the run at the settings' paths into a zeroed session, with progress on a terminal. False
 * once the cause is printed. If --step named step folders, the question becomes about those. */
bool session_open(struct session *session, struct settings *settings);
void session_close(struct session *session);

/* Prints notes and problems on standard error. Fails under --strict if there is a problem. */
enum status session_report_problems(const struct settings *settings,
                                    const struct problems *problems);

/* Prints an answer in the form that the options chose, then all notes and problems. */
enum status session_print(const struct settings *settings, const struct answer *answer,
                          const struct problems *problems);

/* Prints the job's problems, which may be behind an error, and then the error. */
enum status session_fail(const struct settings *settings, const struct job *job,
                         const struct error *error);

/* Prints an answer about the job, and holds its bubble to --max-bubble. */
enum status session_deliver(const struct settings *settings, const struct job *job,
                            const struct answer *answer);

/* Runs an analysis and delivers its answer. */
enum status session_answer(const struct settings *settings, const struct job *job,
                           analysis_function *analysis);

/* A whole command: loads the job and answers. */
enum status session_run(struct settings *settings, analysis_function *analysis);

#endif
