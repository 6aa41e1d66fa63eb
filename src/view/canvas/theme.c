#include "view/canvas/theme.h"

#include "base/machine.h"
#include "base/memory.h"
#include "base/quantity.h"
#include "base/text.h"
#include "io/document.h"
#include "view/canvas/palette.h"

#include <dirent.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define MOST_ANCESTORS 8
#define SUFFIX ".json"

/* A colour that a file leaves open. */
#define COLOUR_UNSAID (-2)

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

/* Part of a longer text. */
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

/* Checks the whole document, whatever the depth, and changes what it sets for `theme->depth`. */
static bool apply_document(struct theme *theme, const cJSON *document, const char *file,
                           struct error *error)
{
    const cJSON *version = cJSON_GetObjectItem(document, "format_version");
    if (!cJSON_IsObject(document) || !cJSON_IsNumber(version)) {
        return error_set(error, "%s: not a theme, which is an object with \"format_version\": %d",
                         file, THEME_FORMAT_VERSION);
    }
    if (version->valuedouble != 1 && version->valuedouble != THEME_FORMAT_VERSION) {
        return error_set(error, "%s: format_version is %g, and this rankline reads 1 and %d", file,
                         version->valuedouble, THEME_FORMAT_VERSION);
    }
    for (const cJSON *member = document->child; member != NULL; member = member->next) {
        if (!apply_member(theme, member, error)) {
            return error_set(error, "%s: %s", file, error->message);
        }
    }
    return true;
}

/* The first is no theme: it holds, for each of the others, the shades that it had in format 1. */
static const struct built_in {
    const char *name;
    const char *text;
} built_ins[] = {
#include "built_in_themes.inc"
};

/* A theme and its ancestors, nearest first. */
struct lineage {
    cJSON *documents[MOST_ANCESTORS];
    char *files[MOST_ANCESTORS];
    size_t count;
    size_t own_count; /* those of the user's, which come first */
    bool built_in;    /* the last is, and so are its ancestors, whatever files the user has */
};

static const struct built_in *find_built_in(const char *name)
{
    for (size_t i = 1; i < COUNT_OF(built_ins); i++) {
        if (strcmp(built_ins[i].name, name) == 0) {
            return &built_ins[i];
        }
    }
    return NULL;
}

static bool is_path(const char *name)
{
    return strchr(name, '/') != NULL || text_ends_with(name, SUFFIX);
}

/* The name of the theme in a file: "dark" for "a/dark.json". The caller frees it. */
static char *name_of_file(const char *path)
{
    const char *slash = strrchr(path, '/');
    const char *name = slash != NULL ? slash + 1 : path;
    return memory_copy_bytes(name, strlen(name) - text_ends_with(name, SUFFIX) * strlen(SUFFIX));
}

static bool add_user_folder(struct buffer *path)
{
    const bool known = machine_add_config_folder(path);
    buffer_add_text(path, "/themes/");
    return known;
}

static bool lineage_has(const struct lineage *lineage, const char *file)
{
    for (size_t i = 0; i < lineage->count; i++) {
        if (strcmp(lineage->files[i], file) == 0) {
            return true;
        }
    }
    return false;
}

/* The file that a name stands for, or NULL. A user's theme that inherits from its own name means
 * the built-in one, and a relative path is taken from the file that holds it. */
static char *find_file(const struct lineage *lineage, const char *name)
{
    struct buffer path = {0};
    if (is_path(name)) {
        const char *child = lineage->count > 0 ? lineage->files[lineage->count - 1] : "";
        const char *slash = strrchr(child, '/');
        buffer_add(&path, child, slash != NULL && name[0] != '/' ? (size_t)(slash - child) + 1 : 0);
        buffer_add_text(&path, name);
        return buffer_take(&path);
    }
    if (!lineage->built_in && add_user_folder(&path)) {
        buffer_format(&path, "%s" SUFFIX, name);
        const bool passed = lineage_has(lineage, path.bytes) && find_built_in(name) != NULL;
        if (!passed && access(path.bytes, F_OK) == 0) {
            return buffer_take(&path);
        }
    }
    buffer_free(&path);
    return NULL;
}

static void describe_unknown(const struct lineage *lineage, const char *name, struct error *error)
{
    struct names names = {0};
    struct buffer known = {0};
    theme_list(&names);
    for (name_id id = 1; id < names_count(&names); id++) {
        buffer_format(&known, "%s%s", id > 1 ? ", " : "", names_text(&names, id));
    }
    error_format(error, "no theme is called \"%s\"; there are %s", name, buffer_text(&known));
    buffer_free(&known);
    names_free(&names);
    if (lineage->count > 0) {
        error_format(error, "%s: %s", lineage->files[lineage->count - 1], error->message);
    }
}

static bool add_ancestor(struct lineage *lineage, const char *name, struct error *error)
{
    if (lineage->count == MOST_ANCESTORS) {
        return error_set(error, "%s: themes inherit in a circle, or more than %d deep",
                         lineage->files[0], MOST_ANCESTORS);
    }
    char *file = find_file(lineage, name);
    const struct built_in *built_in = find_built_in(name);
    if (file == NULL && built_in == NULL) {
        describe_unknown(lineage, name, error);
        return false;
    }
    lineage->built_in = file == NULL;
    lineage->own_count += file != NULL;
    cJSON *document = file != NULL
                          ? document_load(file, error)
                          : document_parse(built_in->text, strlen(built_in->text), name, error);
    lineage->files[lineage->count] = file != NULL ? file : memory_copy_bytes(name, strlen(name));
    lineage->documents[lineage->count++] = document;
    return document != NULL;
}

/* NULL at the root, which is the built-in default. */
static const char *next_ancestor(struct lineage *lineage)
{
    const char *file = lineage->files[lineage->count - 1];
    const char *parent = cJSON_GetStringValue(
        cJSON_GetObjectItem(lineage->documents[lineage->count - 1], "inherits"));
    if (parent != NULL || (lineage->built_in && strcmp(file, THEME_DEFAULT_NAME) == 0)) {
        return parent;
    }
    char *name = name_of_file(file);
    const struct built_in *namesake = lineage->built_in ? NULL : find_built_in(name);
    free(name);
    lineage->built_in = true;
    return namesake != NULL ? namesake->name : THEME_DEFAULT_NAME;
}

/* A theme's author chose its colours to go with those that it then inherited, so it keeps them. */
static bool apply_version_1(struct theme *theme, const struct lineage *lineage, struct error *error)
{
    bool wanted = false;
    for (size_t i = 0; i < lineage->own_count; i++) {
        wanted |=
            cJSON_GetNumberValue(cJSON_GetObjectItem(lineage->documents[i], "format_version")) == 1;
    }
    if (!wanted) {
        return true;
    }
    theme->is_format_1 = true;
    cJSON *all =
        document_parse(built_ins[0].text, strlen(built_ins[0].text), built_ins[0].name, error);
    bool good = all != NULL;
    for (size_t i = lineage->count; good && i-- > lineage->own_count;) {
        const cJSON *shades = cJSON_GetObjectItem(all, lineage->files[i]);
        good = shades == NULL || apply_document(theme, shades, built_ins[0].name, error);
    }
    cJSON_Delete(all);
    return good;
}

static bool apply_lineage(struct theme *theme, const struct lineage *lineage, struct error *error)
{
    const cJSON *colours = NULL;
    for (size_t i = 0; i < lineage->count && !cJSON_IsBool(colours); i++) {
        colours = cJSON_GetObjectItem(lineage->documents[i], "colours");
        colours = colours != NULL ? colours : cJSON_GetObjectItem(lineage->documents[i], "colors");
    }
    if (cJSON_IsFalse(colours)) {
        theme->depth = COLOURS_NONE;
    }
    bool good = true;
    for (size_t i = lineage->count; good && i-- > 0;) {
        good = apply_document(theme, lineage->documents[i], lineage->files[i], error) &&
               (i != lineage->own_count || apply_version_1(theme, lineage, error));
    }
    return good;
}

static bool read_theme(struct theme *theme, const char *name, bool built_in, struct error *error)
{
    struct lineage lineage = {.built_in = built_in};
    bool good = add_ancestor(&lineage, name, error);
    while (good && (name = next_ancestor(&lineage)) != NULL) {
        good = add_ancestor(&lineage, name, error);
    }
    good = good && apply_lineage(theme, &lineage, error);
    for (size_t i = 0; i < lineage.count; i++) {
        cJSON_Delete(lineage.documents[i]);
        free(lineage.files[i]);
    }
    return good;
}

/* Fills in what a style leaves open. On a background of its own, text is black or white. */
static void settle_style(struct style *style, struct style base, enum colour_depth depth)
{
    if (style->background == COLOUR_UNSAID) {
        style->background = base.background;
    }
    if (style->foreground != COLOUR_UNSAID) {
        return;
    }
    const int16_t black = depth == COLOURS_256 ? 16 : 0;
    const int16_t white = depth == COLOURS_256 ? 231 : 7;
    if (style->background == base.background || style->background == COLOUR_DEFAULT) {
        style->foreground = base.foreground;
    } else if (palette_contrast(black, style->background) >
               palette_contrast(white, style->background)) {
        style->foreground = black;
    } else {
        style->foreground = white;
    }
}

static void settle_shades(struct shades *shades, struct style base, enum colour_depth depth)
{
    if (shades->count == 0) {
        *shades = (struct shades){.at = {base}, .count = 1};
    }
    for (size_t i = 0; i < shades->count; i++) {
        settle_style(&shades->at[i], base, depth);
    }
}

static void settle(struct theme *theme)
{
    struct style *styles = theme->styles;
    settle_style(&styles[THEME_TEXT], STYLE_PLAIN, theme->depth);
    for (enum theme_role role = THEME_TEXT + 1; role < THEME_ROLE_COUNT; role++) {
        const bool in_bar = role > THEME_BAR && role <= THEME_BAR_WARNING;
        settle_style(&styles[role], styles[in_bar ? THEME_BAR : THEME_TEXT], theme->depth);
    }
    settle_shades(&theme->heat, styles[THEME_TEXT], theme->depth);
    settle_shades(&theme->inks[INK_IDLE], styles[THEME_TEXT], theme->depth);
    struct style idle = theme->inks[INK_IDLE].at[0];
    idle.attributes = 0;
    settle_shades(&theme->faded, idle, theme->depth);
    settle_shades(&theme->mixed, idle, theme->depth);
    for (enum ink ink = 0; ink < INK_COUNT; ink++) {
        settle_shades(&theme->inks[ink], idle, theme->depth);
        if (theme->later[ink].count == 0) {
            theme->later[ink] = theme->inks[ink];
        }
        settle_shades(&theme->later[ink], idle, theme->depth);
    }
}

void theme_set_glyphs(struct theme *theme, bool ascii)
{
    static const uint32_t glyphs[GLYPH_COUNT][2] = {
#define X(constant, plain, unicode) {unicode, plain},
        THEME_GLYPHS(X)
#undef X
    };
    static const char *const textures[INK_COUNT][2] = {
#define X(constant, key, words, plain, unicode) {unicode, plain},
        THEME_INKS(X)
#undef X
    };
    for (size_t glyph = 0; glyph < GLYPH_COUNT; glyph++) {
        theme->glyphs[glyph] = glyphs[glyph][ascii];
    }
    for (size_t ink = 0; ink < INK_COUNT; ink++) {
        const char *text = textures[ink][ascii];
        const char *const end = text + strlen(text);
        for (size_t i = 0; i < TEXTURE_COUNT; i++) {
            theme->textures[ink][i] = text_decode(&text, end);
        }
    }
}

static void begin(struct theme *theme, const char *name, enum colour_depth depth, bool ascii)
{
    *theme = (struct theme){.depth = depth, .ascii = ascii};
    char *short_name = name_of_file(name);
    snprintf(theme->name, sizeof theme->name, "%s", short_name);
    free(short_name);
    for (size_t role = 0; role < THEME_ROLE_COUNT; role++) {
        theme->styles[role] = (struct style){COLOUR_UNSAID, COLOUR_UNSAID, 0};
    }
    theme_set_glyphs(theme, ascii);
}

bool theme_load(struct theme *theme, const char *name, enum colour_depth depth, bool ascii,
                struct error *error)
{
    name = name != NULL ? name : THEME_DEFAULT_NAME;
    begin(theme, name, depth, ascii);
    const bool good = read_theme(theme, name, false, error);
    if (!good) {
        begin(theme, THEME_DEFAULT_NAME, depth, ascii);
        read_theme(theme, THEME_DEFAULT_NAME, true, error);
    }
    settle(theme);
    return good;
}

static int is_theme_file(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && text_ends_with(entry->d_name, SUFFIX);
}

void theme_list(struct names *names)
{
    for (size_t i = 1; i < COUNT_OF(built_ins); i++) {
        names_intern_text(names, built_ins[i].name);
    }
    struct buffer folder = {0};
    struct dirent **entries = NULL;
    const int count =
        add_user_folder(&folder) ? scandir(folder.bytes, &entries, is_theme_file, alphasort) : 0;
    for (int i = 0; i < count; i++) {
        names_intern(names, entries[i]->d_name, strlen(entries[i]->d_name) - strlen(SUFFIX));
        free(entries[i]);
    }
    free(entries);
    buffer_free(&folder);
}

const char *theme_ink_name(enum ink ink)
{
    static const char *const names[INK_COUNT] = {
#define X(constant, key, words, ...) words,
        THEME_INKS(X)
#undef X
    };
    return names[ink];
}

struct style theme_heat(const struct theme *theme, double heat)
{
    const size_t last = theme->heat.count - 1;
    return theme->heat.at[heat >= 1 ? last : heat > 0 ? (size_t)(heat * (double)last + 0.5) : 0];
}

bool theme_is_textured(const struct theme *theme, struct style style)
{
    return theme->depth == COLOURS_NONE ||
           style.background == theme->inks[INK_IDLE].at[0].background;
}

uint32_t theme_fill(const struct theme *theme, enum ink ink, struct style style, bool later)
{
    /* A band of its own colour needs no dots to show where it is. */
    const bool banded = ink == INK_IDLE && style.background != theme->styles[THEME_TEXT].background;
    if (banded || !theme_is_textured(theme, style)) {
        return ' ';
    }
    return theme->textures[ink][later ? TEXTURE_LATER : TEXTURE_FIRST];
}

struct canvas_cell theme_swatch(const struct theme *theme, enum ink ink)
{
    const struct style style = theme->inks[ink].at[0];
    return (struct canvas_cell){.character = theme_fill(theme, ink, style, false), .style = style};
}
