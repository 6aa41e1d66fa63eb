#include "term/signals.h"

#include "base/memory.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static volatile sig_atomic_t ending_signal;
static volatile sig_atomic_t suspend_wanted;
static volatile sig_atomic_t was_resumed;
static volatile sig_atomic_t was_resized;

/* The out-of-memory handler's state, which the handler of crashes shares. */
static struct {
    atomic_bool armed;
    char text[512];
    struct termios modes;
    int drawing_descriptor;
} rescue;

static void restore_terminal(void)
{
    if (atomic_exchange(&rescue.armed, false)) {
        /* Another thread may be in the middle of a frame. */
        close(rescue.drawing_descriptor);
        const ssize_t written = write(STDOUT_FILENO, rescue.text, strlen(rescue.text));
        (void)written;
        tcsetattr(STDOUT_FILENO, TCSANOW, &rescue.modes);
    }
}

static void on_crash(int number)
{
    restore_terminal();
    signal(number, SIG_DFL);
    raise(number);
}

static void on_signal(int number)
{
    if (number == SIGWINCH) {
        was_resized = 1;
    } else if (number == SIGCONT) {
        was_resumed = 1;
    } else if (number == SIGTSTP) {
        suspend_wanted = 1;
    } else {
        ending_signal = number;
    }
}

static const struct {
    int number;
    void (*handler)(int);
} watched[] = {
    {SIGINT, on_signal},  {SIGTERM, on_signal}, {SIGHUP, on_signal},   {SIGQUIT, on_signal},
    {SIGXCPU, on_signal}, {SIGALRM, on_signal}, {SIGUSR1, on_signal},  {SIGUSR2, on_signal},
    {SIGTSTP, on_signal}, {SIGCONT, on_signal}, {SIGWINCH, on_signal}, {SIGSEGV, on_crash},
    {SIGBUS, on_crash},   {SIGFPE, on_crash},   {SIGILL, on_crash},    {SIGABRT, on_crash},
};

_Static_assert(COUNT_OF(watched) <= SIGNALS_MOST_WATCHED, "each needs room for its old action");

void signals_watch(struct signals *signals)
{
    sigset_t held;
    sigemptyset(&held);
    for (size_t i = 0; i < COUNT_OF(watched); i++) {
        if (watched[i].handler == on_signal) {
            sigaddset(&held, watched[i].number);
        }
    }
    pthread_sigmask(SIG_BLOCK, &held, &signals->waiting_mask);
    for (size_t i = 0; i < COUNT_OF(watched); i++) {
        /* One that is ignored, as under nohup, or that a sanitiser handles, stays so. */
        sigaction(watched[i].number, NULL, &signals->earlier[i]);
        if (signals->earlier[i].sa_handler == SIG_DFL) {
            sigaction(watched[i].number, &(struct sigaction){.sa_handler = watched[i].handler},
                      NULL);
        }
    }
    memory_on_exhaustion(restore_terminal);
}

void signals_release(const struct signals *signals)
{
    memory_on_exhaustion(NULL);
    pthread_sigmask(SIG_SETMASK, &signals->waiting_mask, NULL);
    for (size_t i = 0; i < COUNT_OF(watched); i++) {
        sigaction(watched[i].number, &signals->earlier[i], NULL);
    }
}

struct signal_news signals_take(void)
{
    const struct signal_news news = {ending_signal, suspend_wanted != 0, was_resumed != 0,
                                     was_resized != 0};
    ending_signal = suspend_wanted = was_resumed = was_resized = 0;
    return news;
}

void signals_suspend(const struct signals *signals)
{
    struct sigaction ours;
    sigset_t held;
    sigaction(SIGTSTP, &(struct sigaction){.sa_handler = SIG_DFL}, &ours);
    raise(SIGTSTP);
    pthread_sigmask(SIG_SETMASK, &signals->waiting_mask, &held);
    pthread_sigmask(SIG_SETMASK, &held, NULL);
    sigaction(SIGTSTP, &ours, NULL);
}

void signals_set_rescue(const char *text, const struct termios *modes, int drawing_descriptor)
{
    rescue.armed = false;
    if (text != NULL) {
        snprintf(rescue.text, sizeof rescue.text, "%s", text);
        rescue.modes = *modes;
        rescue.drawing_descriptor = drawing_descriptor;
        rescue.armed = true;
    }
}
