#include "model/span_name.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

#ifdef HAVE_LIBIBERTY
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>
#include <setjmp.h>

/* The demangler recurses, and a short name can refer back to itself until it fills gigabytes. */
enum { MOST_MANGLED_BYTES = 1024, MOST_DEMANGLED_BYTES = 1 << 16 };

struct demangling {
    struct buffer *out;
    size_t room;
    jmp_buf give_up; /* safe, since the demangler with a callback keeps everything on the stack */
};

static void add_demangled_part(const char *bytes, size_t length, void *context)
{
    struct demangling *demangling = context;
    if (length > demangling->room) {
        longjmp(demangling->give_up, 1);
    }
    demangling->room -= length;
    buffer_add(demangling->out, bytes, length);
}

static bool add_demangled(struct buffer *out, const char *name)
{
    if (!text_starts_with(name, "_Z") || strlen(name) > MOST_MANGLED_BYTES) {
        return false;
    }
    struct demangling demangling = {.out = out, .room = MOST_DEMANGLED_BYTES};
    if (setjmp(demangling.give_up) != 0) {
        return false;
    }
    return cplus_demangle_v3_callback(name, DMGL_PARAMS, add_demangled_part, &demangling) != 0;
}
#else
static bool add_demangled(struct buffer *out, const char *name)
{
    (void)out;
    (void)name;
    return false;
}
#endif

void span_name_add_whole(struct buffer *out, const char *name)
{
    size_t length_before = out->length;
    if (!add_demangled(out, name)) {
        buffer_cut(out, length_before);
        buffer_add_text(out, name);
    }
}

#define ANONYMOUS "(anonymous namespace)::"

struct word {
    const char *start;
    size_t length;
};

static struct word word_at(const char *start)
{
    const char *end = start;
    while (*end == '_' || (*end >= '0' && *end <= '9') || (*end >= 'a' && *end <= 'z') ||
           (*end >= 'A' && *end <= 'Z')) {
        end++;
    }
    return (struct word){start, (size_t)(end - start)};
}

/* The last part of the qualified name at `start`. */
static struct word unqualified(const char *start)
{
    for (;;) {
        if (text_starts_with(start, ANONYMOUS)) {
            start += strlen(ANONYMOUS);
            continue;
        }
        struct word word = word_at(start);
        if (!text_starts_with(start + word.length, "::")) {
            return word;
        }
        start += word.length + 2;
    }
}

static bool word_is(struct word word, const char *text)
{
    return word.length == strlen(text) && memcmp(word.start, text, word.length) == 0;
}

static bool word_holds(struct word word, const char *part)
{
    size_t length = strlen(part);
    for (size_t i = 0; i + length <= word.length; i++) {
        if (memcmp(word.start + i, part, length) == 0) {
            return true;
        }
    }
    return false;
}

/* Whether a template argument says what a generic kernel does, and is not a wrapper of one. */
static bool names_functor(struct word word)
{
    static const char *const wrappers[] = {"UnaryFunctor", "BinaryFunctor", "gpu_kernel",
                                           "ReduceOp", "func_wrapper"};
    static const char *const signs[] = {"Functor", "functor", "_kernel", "_cuda", "_impl", "Ops"};
    for (size_t i = 0; i < COUNT_OF(wrappers); i++) {
        if (word_holds(word, wrappers[i])) {
            return false;
        }
    }
    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        if (word_holds(word, signs[i])) {
            return true;
        }
    }
    return false;
}

/* Looks through the template arguments that open at `at`. Empty if there is none. */
static struct word find_functor(const char *at)
{
    size_t depth = 0;
    do {
        struct word word = word_at(at);
        if (word.length > 0 && names_functor(word) && at[word.length] != ':') {
            return word;
        }
        depth += *at == '<';
        depth -= *at == '>';
        at += word.length > 0 ? word.length : 1;
    } while (depth > 0 && *at != '\0');
    return (struct word){at, 0};
}

static void add_shortened(struct buffer *out, const char *name)
{
    bool has_return_type = text_starts_with(name, "void ");
    struct word function = unqualified(has_return_type ? name + strlen("void ") : name);
    const char *rest = function.start + function.length;
    /* A qualified name with nothing after it is an operator, such as "aten::mm". */
    if (function.length == 0 || !(*rest == '(' || *rest == '<' || (has_return_type && !*rest))) {
        buffer_add_text(out, name);
        return;
    }
    buffer_add(out, function.start, function.length);
    if (*rest != '<') {
        return;
    }
    /* CUTLASS runs everything through one entry point. */
    bool is_entry = word_is(function, "Kernel") || word_is(function, "Kernel2") ||
                    word_is(function, "device_kernel");
    struct word functor = is_entry ? unqualified(rest + 1) : find_functor(rest);
    if (functor.length > 0) {
        buffer_add_char(out, '<');
        buffer_add(out, functor.start, functor.length);
        buffer_add_char(out, '>');
    }
}

/* The function in a name that could not be demangled: "_ZN2at6native4fillI..." is "fill". */
static struct word mangled_function(const char *name)
{
    struct word function = {name, 0};
    bool is_nested = text_starts_with(name, "_ZN");
    const char *at = name + strlen(is_nested ? "_ZN" : "_Z");
    do {
        size_t digits = strspn(at, "0123456789");
        int64_t length = 0;
        if (!quantity_parse_integer(at, digits, &length) ||
            strnlen(at + digits, (size_t)length) < (size_t)length) {
            break;
        }
        function = (struct word){at + digits, (size_t)length};
        at = function.start + function.length;
    } while (is_nested);
    return function;
}

void span_name_add_short(struct buffer *out, const char *name)
{
    struct buffer whole = {0};
    struct word function = text_starts_with(name, "_Z") ? mangled_function(name) : (struct word){0};
    if (add_demangled(&whole, name)) {
        add_shortened(out, buffer_text(&whole));
    } else if (function.length > 0) {
        buffer_add(out, function.start, function.length);
    } else {
        add_shortened(out, name);
    }
    buffer_free(&whole);
}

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

name_id span_name_intern_alike(struct names *names, const char *text)
{
    const char *address = text[0] == '<' ? strstr(text, " at 0x") : NULL;
    if (address == NULL || !text_ends_with(address, ">")) {
        return names_intern_text(names, text);
    }
    struct buffer name = {0};
    buffer_add(&name, text, (size_t)(address - text));
    buffer_add_char(&name, '>');
    const name_id id = names_intern(names, name.bytes, name.length);
    buffer_free(&name);
    return id;
}
