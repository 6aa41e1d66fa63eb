#include "model/span_name.h"

#include "base/memory.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

/* More digits than this are an address or a hash, which tells nothing. */
#define MOST_KEPT_DIGITS 7

/* The profiler cuts the import path off a file's name, so libraries are known by how theirs begin:
 * the frameworks, and the parts of the standard library that a training loop passes through. */
static const char libraries[] =
    " torch torchvision triton jax jaxlib numpy sympy tensorflow tqdm"
    " _collections_abc _weakrefset abc asyncio collections concurrent contextlib copy copyreg"
    " dataclasses enum functools genericpath importlib inspect json linecache logging"
    " multiprocessing os pathlib pickle posixpath queue random re runpy selectors socket"
    " subprocess threading traceback typing uuid warnings weakref ";

bool span_name_is_library_frame(const char *name)
{
    static const char *const starts[] = {"<built-in ", "<frozen ", "<string>",
                                         "nn.Module: ", "builtins."};
    static const char *const folders[] = {"site-packages/", "dist-packages/", "/lib/python"};
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        if (text_starts_with(name, starts[i])) {
            return true;
        }
    }
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        if (strstr(name, folders[i]) != NULL) {
            return true;
        }
    }
    const size_t length = strcspn(name, "/.");
    if (name[length] != '/' && !text_starts_with(name + length, ".py(")) {
        return false;
    }
    for (const char *at = libraries + 1; *at != '\0'; at += strcspn(at, " ") + 1) {
        if (strcspn(at, " ") == length && memcmp(at, name, length) == 0) {
            return true;
        }
    }
    return false;
}

static bool is_letter(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}

/* Ends `name` at `end`, if that is inside it. */
static char *until(char *name, char *end)
{
    if (end != NULL && end > name) {
        *end = '\0';
    }
    return name;
}

/* The next shorter form of a name, made in place; or NULL if it has no part that tells less. */
static char *drop_part(char *name)
{
    const size_t length = strlen(name);
    char *const frame = strstr(name, "): ");
    char *const slash = strchr(name, '/');
    char *const hash = strchr(name, '#');
    char *const round = strchr(name, '(');
    char *const angle = strchr(name, '<');
    char *at = NULL;
    if (text_starts_with(name, "<built-in ") && (at = strchr(name + strlen("<built-in "), ' '))) {
        return until(at + 1, strpbrk(at + 1, " >"));
    }
    if (slash != NULL && frame != NULL && slash < frame) {
        return slash + 1;
    }
    if ((at = strstr(name, ": ")) != NULL) {
        return at + 2;
    }
    if (hash != NULL && hash > name && is_letter(hash[1])) {
        /* "enumerate(DataLoader)#_Iter.__next__" and "Optimizer.step#AdamW.step" */
        const bool names_object = round != NULL && round + 2 < hash && hash[-1] == ')';
        return names_object ? until(round + 1, hash - 1) : until(name, strpbrk(name + 1, ".#"));
    }
    if (round != NULL && round > name + 1 && round[-1] == ' ') {
        return until(name, round - 1);
    }
    if (angle != NULL && angle > name && is_letter(angle[1]) && name[length - 1] == '>') {
        return until(angle + 1, name + length - 1);
    }
    if ((at = strstr(name, "Kernel_")) != NULL) {
        return at + strlen("Kernel_");
    }
    at = name + strcspn(name, ":./ (<");
    at += at[0] == ':' && at[1] == ':';
    return *at != '\0' && strchr(":./", *at) != NULL && is_letter(at[1]) ? at + 1 : NULL;
}

size_t span_name_add_fitted(struct buffer *out, const char *name, size_t columns, bool ascii)
{
    char *const copy = memory_copy_text(name);
    char *text = copy;
    for (char *shorter; text_width(text, ascii) > columns && (shorter = drop_part(text)) != NULL &&
                        *shorter != '\0';) {
        text = shorter;
    }
    /* A number at the end tells one of a kind from the next, as in "ProfilerStep#12". */
    const size_t length = strlen(text);
    size_t digits = 0;
    while (digits < length && strchr("0123456789", text[length - digits - 1]) != NULL) {
        digits++;
    }
    digits = digits <= MOST_KEPT_DIGITS && 2 * digits + 3 <= columns ? digits : 0;
    char number[MOST_KEPT_DIGITS + 1] = {0};
    memcpy(number, text + length - digits, digits);
    text[length - digits] = '\0';
    const size_t used = text_add_clipped(out, text, columns - digits, ascii) + digits;
    buffer_add_text(out, number);
    free(copy);
    return used;
}
