#include "cli/session.h"

#include "cli/meter.h"

static void note_unused_costs(const struct settings *settings, struct job *job)
{
    option_set costs = options_in_groups(TAKES_GROUP(COSTING));
    if (command_takes(settings->arguments.command, OPTION_BALANCE)) {
        costs &= ~settings_changing_options();
    }
    settings_note_ignored(settings, job->nature == JOB_MEASURED ? costs : 0,
                          "this run has measured times", &job->problems);
}

bool session_open(struct session *session, struct settings *settings)
{
    struct error error;
    struct meter meter;
    meter_start(&meter, "reading");
    struct discovery *discovery = load_discover(&settings->request, &meter.progress, &error);
    if (discovery != NULL && discovery_is_one_run(discovery, &error)) {
        session->job = load_run(discovery, 0, NUMBER_RANGE_ALL, &meter.progress, &error);
    }
    meter_stop(&meter);
    if (discovery != NULL && session->job != NULL) {
        const struct run *run = &discovery->runs.at[0];
        problems_merge(&session->job->problems, &settings->notes);
        note_unused_costs(settings, session->job);
        struct number_range steps = load_steps_meant(run, session->job, settings->request.steps);
        settings->question.scope.first_step = steps.first;
        settings->question.scope.last_step = steps.last;
        if (command_takes(settings->arguments.command, OPTION_OUTPUT)) {
            run_add_paths(run, &session->inputs);
        }
    } else {
        console_fail(settings, STATUS_FAILED, "%s", error.message);
    }
    discovery_free(discovery);
    return session->job != NULL;
}

void session_close(struct session *session)
{
    job_free(session->job);
    texts_free(&session->inputs);
}

enum status session_report_problems(const struct settings *settings,
                                    const struct problems *problems)
{
    report_problems(stderr, problems, settings->ascii);
    if (problems->list.count > 0 && settings_have(settings, TAKES(STRICT))) {
        return console_fail(settings, STATUS_FAILED, "--strict allows no problems");
    }
    return STATUS_DONE;
}

enum status session_print(const struct settings *settings, const struct answer *answer,
                          const struct problems *problems)
{
    if (settings_have(settings, TAKES(JSON))) {
        report_json(stdout, answer, problems);
    } else if (settings_have(settings, TAKES(CSV))) {
        report_csv(stdout, answer);
    } else {
        struct report_style style = console_report_style(settings);
        report_text(stdout, answer, &style);
    }
    enum status written = console_flush(settings);
    struct problems all = {0};
    problems_merge(&all, problems);
    problems_merge(&all, &answer->problems);
    enum status checked = session_report_problems(settings, &all);
    problems_free(&all);
    return written != STATUS_DONE ? written : checked;
}

enum status session_fail(const struct settings *settings, const struct job *job,
                         const struct error *error)
{
    report_problems(stderr, &job->problems, settings->ascii);
    return console_fail(settings, STATUS_FAILED, "%s", error->message);
}

static enum status check_bubble(const struct settings *settings, const struct job *job,
                                const struct answer *answer)
{
    if (!job->complete) {
        struct buffer missing = {0};
        job_describe_missing_stages(&missing, job);
        console_fail(settings, STATUS_FAILED,
                     "--max-bubble cannot be checked: the bubble is only a lower bound, as %s",
                     buffer_text(&missing));
        buffer_free(&missing);
        return STATUS_FAILED;
    }
    const struct cell *bubble = table_find(&answer->summary, 0, "bubble");
    if (bubble == NULL || !bubble->known) {
        return console_fail(settings, STATUS_FAILED,
                            "--max-bubble cannot be checked: %s has no bubble to measure",
                            job->title);
    }
    /* A bubble of exactly the limit passes, whichever way the two were rounded. */
    if (bubble->real > settings->most_bubble + 1e-12) {
        return console_fail(settings, STATUS_BUBBLE, "the bubble is %.2f%%, over the limit of %g%%",
                            bubble->real * 100, settings->most_bubble * 100);
    }
    return STATUS_DONE;
}

enum status session_deliver(const struct settings *settings, const struct job *job,
                            const struct answer *answer)
{
    enum status status = session_print(settings, answer, &job->problems);
    return status == STATUS_DONE && settings_have(settings, TAKES(MAX_BUBBLE))
               ? check_bubble(settings, job, answer)
               : status;
}

enum status session_answer(const struct settings *settings, const struct job *job,
                           analysis_function *analysis)
{
    struct answer answer = {0};
    struct error error;
    enum status status = analysis(job, &settings->question, &answer, &error)
                             ? session_deliver(settings, job, &answer)
                             : session_fail(settings, job, &error);
    answer_free(&answer);
    return status;
}

enum status session_run(struct settings *settings, analysis_function *analysis)
{
    /* Summaries know steps but not times, so only a range needs the spans again. */
    settings->request.read_once = !scope_has_range(&settings->question.scope);
    struct session session = {0};
    enum status status = session_open(&session, settings)
                             ? session_answer(settings, session.job, analysis)
                             : STATUS_FAILED;
    /* The process ends next, and freeing thousands of ranks takes a twentieth of a report's time.
     * So it is done only where leaks are looked for. */
#ifndef __SANITIZE_ADDRESS__
    session.job = NULL;
#endif
    session_close(&session);
    return status;
}
