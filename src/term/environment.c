/* What the program needs to know of its terminal before, or without, showing the viewer. */
#include "term/term.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "term/description.h"

#include <fcntl.h>
#include <langinfo.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static bool locale_is_utf8(void)
{
    return strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
}

static bool environment_names_utf8(void)
{
    static const char *const variables[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *value = getenv(variables[i]);
        if (value != NULL && value[0] != '\0') {
            return strcasestr(value, "UTF-8") != NULL || strcasestr(value, "UTF8") != NULL;
        }
    }
    return false;
}

bool term_set_locale(void)
{
    /* ssh passes on the client's locale, which the host may not have. */
    static const char *const stand_ins[] = {"C.UTF-8", "en_US.UTF-8"};
    setlocale(LC_CTYPE, "");
    for (size_t i = 0; i < COUNT_OF(stand_ins) && !locale_is_utf8() && environment_names_utf8();
         i++) {
        setlocale(LC_CTYPE, stand_ins[i]);
    }
    return locale_is_utf8();
}

static bool is_dumb(void)
{
    const char *name = getenv("TERM");
    return name != NULL && strcmp(name, "dumb") == 0;
}

bool term_is_interactive(void)
{
    if (!isatty(STDOUT_FILENO) || is_dumb()) {
        return false;
    }
    const int keyboard = term_open_keyboard();
    if (keyboard >= 0) {
        close(keyboard);
    }
    return keyboard >= 0;
}

int term_open_keyboard(void)
{
    return isatty(STDIN_FILENO) ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                : open("/dev/tty", O_RDONLY | O_CLOEXEC);
}

int term_columns(int descriptor, int fallback)
{
    struct winsize size;
    if (ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0) {
        return size.ws_col;
    }
    return term_number_from("COLUMNS", 1, fallback);
}

int term_number_from(const char *variable, int least, int fallback)
{
    const char *text = getenv(variable);
    int64_t number = 0;
    const bool good = text != NULL && quantity_parse_integer(text, strlen(text), &number) &&
                      number >= least && number <= UINT16_MAX;
    return good ? (int)number : fallback;
}

enum colour_depth term_colour_depth(void)
{
    return is_dumb() ? COLOURS_NONE : description_choose().depth;
}
