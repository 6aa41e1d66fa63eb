/* Waits for keys, signals and background work, and shows a frame when there is something new. */
#include "term/term.h"

#include "base/quantity.h"
#include "term/decoder.h"
#include "term/screen.h"
#include "term/signals.h"
#include "view/common/background.h"
#include "view/viewer/viewer.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

/* Keys that come faster than this share a frame. */
#define FRAME_GAP_MS 20

/* How long the rest of a sequence may take to come: after Esc alone, which may be the key, unless
 * $ESCDELAY says otherwise; and once it can only be a sequence. */
#define ESCAPE_DELAY_MS 50
#define SEQUENCE_DELAY_MS 1000

/* With more than this waiting on a serial line, a frame would be stale before it was sent. */
#define BACKLOG_BYTES 1024

#define NEVER INT64_MAX

struct loop {
    struct viewer *viewer;
    struct screen_state *screen;
    struct signals signals;
    struct canvas canvas;
    int keyboard;
    int escape_delay_ms;
    char typed[4096]; /* read, but not yet a whole key */
    size_t typed_length;
    int64_t typed_until_ms; /* when they are taken as they are */
    int64_t next_frame_ms;
    bool repaint;
    bool done;
    int ending_signal;
};

static void end_by(struct loop *loop, int signal_number)
{
    loop->done = true;
    loop->ending_signal = signal_number;
}

static void feed_keys(struct loop *loop, bool final)
{
    size_t at = 0;
    while (at < loop->typed_length) {
        struct input input;
        const size_t used = decoder_next(loop->typed + at, loop->typed_length - at, final, &input);
        if (used == 0) {
            break;
        }
        at += used;
        if (input.kind != INPUT_KEY || input.key != INPUT_KEY_NONE) {
            viewer_input(loop->viewer, input);
        }
    }
    loop->typed_length -= at;
    memmove(loop->typed, loop->typed + at, loop->typed_length);
    const int delay_ms = loop->typed_length > 2 ? SEQUENCE_DELAY_MS : loop->escape_delay_ms;
    loop->typed_until_ms = loop->typed_length > 0 ? background_now_ms() + delay_ms : NEVER;
}

/* After a hang-up every read returns at once, so carrying on would burn a core. */
static void read_keys(struct loop *loop)
{
    const ssize_t length = read(loop->keyboard, loop->typed + loop->typed_length,
                                sizeof loop->typed - loop->typed_length);
    if (length > 0) {
        loop->typed_length += (size_t)length;
        feed_keys(loop, false);
    } else if (length == 0 || (errno != EINTR && errno != EAGAIN)) {
        end_by(loop, SIGHUP);
    }
}

static bool is_ready(int descriptor, short events)
{
    struct pollfd watch = {.fd = descriptor, .events = events};
    return poll(&watch, 1, 0) > 0;
}

static bool is_backed_up(void)
{
    int waiting = 0;
    return !is_ready(STDOUT_FILENO, POLLOUT) ||
           (ioctl(STDOUT_FILENO, TIOCOUTQ, &waiting) == 0 && waiting > BACKLOG_BYTES);
}

static bool wants_frame(const struct loop *loop)
{
    return loop->repaint || viewer_needs_drawing(loop->viewer);
}

static void draw_if_due(struct loop *loop)
{
    if (!wants_frame(loop) || background_now_ms() < loop->next_frame_ms) {
        return;
    }
    if (!is_backed_up()) {
        viewer_draw(loop->viewer, &loop->canvas);
        screen_show(loop->screen, &loop->canvas);
        loop->repaint = false;
    }
    loop->next_frame_ms = background_now_ms() + FRAME_GAP_MS;
}

static void wait_for_news(struct loop *loop)
{
    struct pollfd watches[] = {{.fd = loop->keyboard, .events = POLLIN},
                               {.fd = viewer_wake_descriptor(loop->viewer), .events = POLLIN},
                               {.fd = STDOUT_FILENO}};
    const int64_t start_ms = background_now_ms();
    /* A frame that is due waits for the terminal, and not for the viewer. */
    const int viewer_ms = wants_frame(loop) ? -1 : viewer_timeout_ms(loop->viewer);
    int64_t until_ms =
        quantity_min(loop->typed_until_ms, viewer_ms < 0 ? NEVER : start_ms + viewer_ms);
    if (!is_ready(STDOUT_FILENO, POLLOUT)) {
        watches[2].events = POLLOUT;
    } else if (wants_frame(loop)) {
        until_ms = quantity_min(until_ms, loop->next_frame_ms);
    }
    const int64_t wait_ms = until_ms == NEVER ? 0 : quantity_max(0, until_ms - start_ms);
    const struct timespec wait = {(time_t)(wait_ms / 1000), (long)(wait_ms % 1000 * NS_PER_MS)};
    if (ppoll(watches, 3, until_ms == NEVER ? NULL : &wait, &loop->signals.waiting_mask) < 0) {
        return;
    }
    if (((watches[0].revents | watches[2].revents) & (POLLHUP | POLLERR | POLLNVAL)) != 0) {
        end_by(loop, SIGHUP);
    } else if (watches[0].revents != 0) {
        read_keys(loop);
    } else if (background_now_ms() >= loop->typed_until_ms) {
        feed_keys(loop, true);
    }
}

static void take_size(struct loop *loop)
{
    const struct rect size = screen_measure(loop->screen);
    viewer_resize(loop->viewer, size.width, size.height);
    loop->repaint = true;
}

static void act_on_signals(struct loop *loop)
{
    struct signal_news news = signals_take();
    while (news.suspend && news.ending == 0 && !loop->done) {
        screen_leave(loop->screen);
        signals_suspend(&loop->signals);
        /* A stopped job that is killed must not wait to be in the foreground first. */
        news = signals_take();
        news.resumed = true;
    }
    if (news.ending != 0) {
        end_by(loop, news.ending);
    }
    if (!loop->done && news.resumed) {
        screen_enter(loop->screen);
    }
    if (!loop->done && (news.resumed || news.resized)) {
        take_size(loop);
    }
}

static void act_on_requests(struct loop *loop)
{
    viewer_update(loop->viewer);
    const struct viewer_requests requests = viewer_take_requests(loop->viewer);
    loop->done = requests.quit;
    screen_capture_mouse(loop->screen, requests.mouse);
    if (requests.repaint) {
        take_size(loop);
    }
    if (requests.copy != NULL) {
        screen_copy(loop->screen, requests.copy);
        free(requests.copy);
    }
}

static void tell_of_terminal(struct viewer *viewer, const struct description *description)
{
    viewer_limit_colours(viewer, description->depth);
    if (description->substitute) {
        const char *wanted = getenv("TERM");
        struct buffer text = {0};
        buffer_format(&text, "TERM=%s is not known here; using %s", wanted != NULL ? wanted : "",
                      description->name);
        viewer_tell(viewer, buffer_text(&text));
        buffer_free(&text);
    }
}

static void run(struct loop *loop)
{
    take_size(loop);
    act_on_requests(loop);
    while (!loop->done) {
        draw_if_due(loop);
        wait_for_news(loop);
        act_on_signals(loop);
        if (!loop->done) {
            act_on_requests(loop);
        }
    }
}

bool term_run(struct viewer *viewer, int *ending_signal, struct error *error)
{
    *ending_signal = 0;
    struct loop loop = {.viewer = viewer,
                        .keyboard = term_open_keyboard(),
                        .escape_delay_ms = term_number_from("ESCDELAY", 0, ESCAPE_DELAY_MS),
                        .typed_until_ms = NEVER};
    if (loop.keyboard < 0) {
        return error_from_errno(error, "/dev/tty");
    }
    const struct description description = description_choose();
    signals_watch(&loop.signals);
    loop.screen = screen_open(&description, error);
    const bool opened = loop.screen != NULL;
    if (opened) {
        tell_of_terminal(viewer, &description);
        run(&loop);
        screen_close(loop.screen);
    }
    signals_release(&loop.signals);
    const int late_signal = signals_take().ending;
    *ending_signal = loop.ending_signal != 0 ? loop.ending_signal : late_signal;
    canvas_free(&loop.canvas);
    close(loop.keyboard);
    return opened;
}
