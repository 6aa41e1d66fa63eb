#include "view/canvas/theme_file.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "model/work.h"
#include "view/canvas/palette.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

static const char *const role_keys[THEME_ROLE_COUNT] = {
#define X(constant, key) key,
    THEME_ROLES(X)
#undef X
};

static const char *const ink_keys[INK_COUNT] = {
#define X(constant, key, ...) key,
    THEME_INKS(X)
#undef X
};

static const char *const section_keys[] = {
    [COLOURS_NONE] = "none", [COLOURS_8] = "8", [COLOURS_256] = "256"};

/* A piece of a longer text. */
struct word {
    const char *bytes;
    size_t length;
};

/* The index of the name that the word is, in any letter case, or `count`. */
static size_t find_word(struct word word, const char *const *names, size_t count)
{
    size_t i = 0;
    while (i < count && (strlen(names[i]) != word.length ||
                         strncasecmp(names[i], word.bytes, word.length) != 0)) {
        i++;
    }
    return i;
}

static struct word whole(const char *text)
{
    return (struct word){text, strlen(text)};
}

static bool is_word(struct word word, const char *name)
{
    return find_word(word, &name, 1) == 0;
}

static bool parse_colour(struct word word, enum colour_depth depth, int16_t *colour,
                         struct error *error)
{
    static const char *const names[] = {"default", "black",   "red",  "green", "yellow",
                                        "blue",    "magenta", "cyan", "white"};
    int64_t number = (int64_t)find_word(word, names, COUNT_OF(names)) + COLOUR_DEFAULT;
    if (word.length == 7 && word.bytes[0] == '#' &&
        strspn(word.bytes + 1, "0123456789abcdefABCDEF") == 6) {
        number = palette_nearest((uint32_t)strtoul(word.bytes + 1, NULL, 16));
    } else if (number == (int64_t)COUNT_OF(names) + COLOUR_DEFAULT &&
               (!quantity_parse_integer(word.bytes, word.length, &number) || number < 0 ||
                number >= PALETTE_SIZE)) {
        return error_set(error,
                         "\"%.*s\" is no colour or attribute; use 0 to 255, #rrggbb, a name such "
                         "as red, default, bold, dim, underline or reverse",
                         (int)word.length, word.bytes);
    }
    if (depth == COLOURS_NONE && number != COLOUR_DEFAULT) {
        return error_set(error, "only attributes can be used without colours");
    }
    if (depth == COLOURS_8 && number >= 8) {
        return error_set(error, "\"%.*s\" is not one of the eight colours", (int)word.length,
                         word.bytes);
    }
    *colour = (int16_t)number;
    return true;
}

/* "bold 252 on 234", where every part is optional. */
static bool parse_words(const char *text, enum colour_depth depth, struct style *style,
                        struct error *error)
{
    static const char *const attributes[] = {"bold", "dim", "underline", "reverse"};
    static const uint8_t bits[] = {STYLE_BOLD, STYLE_DIM, STYLE_UNDERLINE, STYLE_REVERSE};
    int16_t *colour = &style->foreground;
    for (text += strspn(text, " \t"); *text != '\0'; text += strspn(text, " \t")) {
        const struct word word = {text, strcspn(text, " \t")};
        const size_t attribute = find_word(word, attributes, COUNT_OF(attributes));
        text += word.length;
        if (attribute < COUNT_OF(attributes)) {
            style->attributes |= bits[attribute];
        } else if (is_word(word, "on")) {
            colour = &style->background;
        } else if (*colour != COLOUR_UNSAID) {
            return error_set(error, "too many colours; write them as \"white on blue\"");
        } else if (!parse_colour(word, depth, colour, error)) {
            return false;
        }
    }
    return colour == &style->foreground || *colour != COLOUR_UNSAID ||
           error_set(error, "a colour must follow \"on\"");
}

static bool parse_style(const cJSON *value, enum colour_depth depth, struct style *style,
                        struct error *error)
{
    *style = (struct style){COLOUR_UNSAID, COLOUR_UNSAID, 0};
    if (cJSON_IsString(value)) {
        return parse_words(value->valuestring, depth, style, error);
    }
    if (!cJSON_IsNumber(value)) {
        return error_set(error, "a style is a colour's number or a text such as \"bold red\"");
    }
    char number[32];
    snprintf(number, sizeof number, "%g", value->valuedouble);
    return parse_colour(whole(number), depth, &style->foreground, error);
}

static bool add_shade(struct shades *shades, const cJSON *value, enum colour_depth depth,
                      struct error *error)
{
    if (shades->count == THEME_MOST_SHADES) {
        return error_set(error, "more than %d shades", THEME_MOST_SHADES);
    }
    struct style *shade = &shades->at[shades->count++];
    if (!parse_style(value, depth, shade, error)) {
        return false;
    }
    if (shade->background == COLOUR_UNSAID) {
        *shade = (struct style){COLOUR_UNSAID, shade->foreground, shade->attributes};
    }
    return true;
}

static bool parse_shades(const cJSON *value, enum colour_depth depth, struct shades *shades,
                         struct error *error)
{
    shades->count = 0;
    if (!cJSON_IsArray(value)) {
        return add_shade(shades, value, depth, error);
    }
    for (const cJSON *shade = value->child; shade != NULL; shade = shade->next) {
        if (!add_shade(shades, shade, depth, error)) {
            return false;
        }
    }
    return shades->count > 0 || error_set(error, "the list is empty");
}

static struct shades *find_shades(struct theme *theme, const char *key)
{
    static const char suffix[] = "_later";
    struct word word = whole(key);
    if (is_word(word, "heat")) {
        return &theme->heat;
    }
    if (is_word(word, "mixed")) {
        return &theme->mixed;
    }
    if (is_word(word, "faded")) {
        return &theme->faded;
    }
    const bool later =
        word.length >= sizeof suffix && strcasecmp(key + word.length - strlen(suffix), suffix) == 0;
    word.length -= later ? strlen(suffix) : 0;
    const size_t ink = find_word(word, ink_keys, INK_COUNT);
    return ink == INK_COUNT ? NULL : later ? &theme->later[ink] : &theme->inks[ink];
}

static bool apply_entry(struct theme *theme, const cJSON *entry, struct error *error)
{
    const size_t role = find_word(whole(entry->string), role_keys, THEME_ROLE_COUNT);
    if (role < THEME_ROLE_COUNT) {
        return parse_style(entry, theme->depth, &theme->styles[role], error);
    }
    struct shades *shades = find_shades(theme, entry->string);
    return shades != NULL ? parse_shades(entry, theme->depth, shades, error)
                          : error_set(error, "no such key; rankline-theme(5) lists them");
}

static bool apply_section(struct theme *theme, const cJSON *section, enum colour_depth depth,
                          struct error *error)
{
    if (!cJSON_IsObject(section)) {
        return error_set(error, "\"%s\" must be an object", section->string);
    }
    struct theme unused = {.depth = depth};
    for (const cJSON *entry = section->child; entry != NULL; entry = entry->next) {
        if (!apply_entry(depth == theme->depth ? theme : &unused, entry, error)) {
            return error_set(error, "\"%s\" in \"%s\": %s", entry->string, section->string,
                             error->message);
        }
    }
    return true;
}

static bool apply_member(struct theme *theme, const cJSON *member, struct error *error)
{
    const struct word key = whole(member->string);
    const size_t depth = find_word(key, section_keys, COUNT_OF(section_keys));
    if (depth < COUNT_OF(section_keys)) {
        return apply_section(theme, member, (enum colour_depth)depth, error);
    }
    if (is_word(key, "inherits") || is_word(key, "description")) {
        return cJSON_IsString(member) || error_set(error, "\"%s\" must be a text", member->string);
    }
    if (is_word(key, "colours") || is_word(key, "colors")) {
        return cJSON_IsBool(member) ||
               error_set(error, "\"%s\" must be true or false", member->string);
    }
    return is_word(key, "format_version") ||
           error_set(error, "unknown key \"%s\"; styles go inside \"256\", \"8\" or \"none\"",
                     member->string);
}

bool theme_file_apply(struct theme *theme, const cJSON *document, const char *file,
                      struct error *error)
{
    const cJSON *version = cJSON_GetObjectItem(document, "format_version");
    if (!cJSON_IsObject(document) || !cJSON_IsNumber(version)) {
        return error_set(error, "%s: not a theme, which is an object with \"format_version\": %d",
                         file, THEME_FORMAT_VERSION);
    }
    if (version->valuedouble != THEME_FORMAT_VERSION) {
        return error_set(error, "%s: format_version is %g, and this rankline reads %d", file,
                         version->valuedouble, THEME_FORMAT_VERSION);
    }
    for (const cJSON *member = document->child; member != NULL; member = member->next) {
        if (!apply_member(theme, member, error)) {
            return error_set(error, "%s: %s", file, error->message);
        }
    }
    return true;
}

const char *theme_file_parent(const cJSON *document)
{
    return cJSON_GetStringValue(cJSON_GetObjectItem(document, "inherits"));
}

int theme_file_uses_colours(const cJSON *document)
{
    const cJSON *said = cJSON_GetObjectItem(document, "colours");
    said = said != NULL ? said : cJSON_GetObjectItem(document, "colors");
    return cJSON_IsBool(said) ? cJSON_IsTrue(said) != 0 : UNKNOWN;
}
