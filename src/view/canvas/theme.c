#include "view/canvas/theme.h"

#include "base/memory.h"
#include "base/text.h"
#include "model/work.h"
#include "view/canvas/palette.h"
#include "view/canvas/theme_file.h"
#include "view/config.h"

#include <dirent.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define MOST_ANCESTORS 8
#define SUFFIX ".json"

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
    bool built_in; /* the last is, and so are its ancestors, whatever files the user has */
};

static const struct built_in *find_built_in(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(built_ins); i++) {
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
    const bool known = config_add_folder(path);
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
    const char *parent = theme_file_parent(lineage->documents[lineage->count - 1]);
    if (parent != NULL || (lineage->built_in && strcmp(file, THEME_DEFAULT_NAME) == 0)) {
        return parent;
    }
    char *name = name_of_file(file);
    const struct built_in *namesake = lineage->built_in ? NULL : find_built_in(name);
    free(name);
    lineage->built_in = true;
    return namesake != NULL ? namesake->name : THEME_DEFAULT_NAME;
}

static bool apply_lineage(struct theme *theme, const struct lineage *lineage, struct error *error)
{
    int uses_colours = UNKNOWN;
    for (size_t i = 0; i < lineage->count && uses_colours == UNKNOWN; i++) {
        uses_colours = theme_file_uses_colours(lineage->documents[i]);
    }
    if (uses_colours == 0) {
        theme->depth = COLOURS_NONE;
    }
    for (size_t i = lineage->count; i-- > 0;) {
        if (!theme_file_apply(theme, lineage->documents[i], lineage->files[i], error)) {
            return false;
        }
    }
    return true;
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
    for (size_t i = 0; i < COUNT_OF(built_ins); i++) {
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
