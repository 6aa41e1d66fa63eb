#include "io/database.h"

#ifdef HAVE_SQLITE

#include <sqlite3.h>
#include <stdio.h>
#include <string.h>

#define STEPS_PER_CHECK 4096

struct database_file {
    sqlite3_file base;
    struct source *source;
    uint64_t bytes;
    uint64_t steps;
};

static int close_file(sqlite3_file *base)
{
    (void)base;
    return SQLITE_OK;
}

static int read_file(sqlite3_file *base, void *bytes, int wanted, sqlite3_int64 offset)
{
    struct error error;
    size_t length = 0;
    if (!source_read_at(((struct database_file *)base)->source, (uint64_t)offset, bytes,
                        (size_t)wanted, &length, &error)) {
        return SQLITE_IOERR_READ;
    }
    memset((char *)bytes + length, 0, (size_t)wanted - length);
    return length == (size_t)wanted ? SQLITE_OK : SQLITE_IOERR_SHORT_READ;
}

static int tell_size(sqlite3_file *base, sqlite3_int64 *bytes)
{
    *bytes = (sqlite3_int64)((struct database_file *)base)->bytes;
    return SQLITE_OK;
}

static int lock_nothing(sqlite3_file *base, int level)
{
    (void)base;
    (void)level;
    return SQLITE_OK;
}

static int control_nothing(sqlite3_file *base, int operation, void *argument)
{
    (void)base;
    (void)operation;
    (void)argument;
    return SQLITE_NOTFOUND;
}

/* SQLite neither locks such a file nor looks for its journal. */
static int tell_immutable(sqlite3_file *base)
{
    (void)base;
    return SQLITE_IOCAP_IMMUTABLE;
}

/* A database's name is the address of its source. The only other files are those of sorts. */
static int open_file(sqlite3_vfs *system, const char *name, sqlite3_file *base, int flags,
                     int *granted)
{
    (void)system;
    static const sqlite3_io_methods methods = {.iVersion = 1,
                                               .xClose = close_file,
                                               .xRead = read_file,
                                               .xFileSize = tell_size,
                                               .xLock = lock_nothing,
                                               .xUnlock = lock_nothing,
                                               .xFileControl = control_nothing,
                                               .xDeviceCharacteristics = tell_immutable};
    if (name == NULL) {
        sqlite3_vfs *usual = sqlite3_vfs_find(NULL);
        return usual->xOpen(usual, name, base, flags, granted);
    }
    void *source = NULL;
    base->pMethods = NULL;
    if ((flags & SQLITE_OPEN_MAIN_DB) == 0 || sscanf(name, "%p", &source) != 1) {
        return SQLITE_CANTOPEN;
    }
    struct database_file *file = (struct database_file *)base;
    *file = (struct database_file){.base = {&methods}, .source = source};
    source_is_seekable(source, &file->bytes);
    if (granted != NULL) {
        *granted = SQLITE_OPEN_READONLY;
    }
    return SQLITE_OK;
}

static int keep_name(sqlite3_vfs *system, const char *name, int room, char *full)
{
    (void)system;
    snprintf(full, (size_t)room, "%s", name);
    return SQLITE_OK;
}

static void register_file_system(void)
{
    static sqlite3_vfs system; /* SQLite's own from here on */
    system = *sqlite3_vfs_find(NULL);
    system.szOsFile += (int)sizeof(struct database_file);
    system.zName = PACKAGE_NAME;
    system.xOpen = open_file;
    system.xFullPathname = keep_name;
    sqlite3_vfs_register(&system, false);
}

static int is_endless(void *context)
{
    struct database_file *file = context;
    file->steps += STEPS_PER_CHECK;
    return file->steps / DATABASE_MOST_STEPS_PER_BYTE > file->bytes;
}

struct sqlite3 *database_open(struct source *source, struct error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_file_system);
    if (!source_make_seekable(source, error)) {
        return NULL;
    }
    char name[32];
    snprintf(name, sizeof name, "%p", (void *)source);
    sqlite3 *database = NULL;
    int status =
        sqlite3_open_v2(name, &database, SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX, PACKAGE_NAME);
    if (status == SQLITE_OK) {
        sqlite3_file *file = NULL;
        sqlite3_file_control(database, "main", SQLITE_FCNTL_FILE_POINTER, &file);
        sqlite3_progress_handler(database, STEPS_PER_CHECK, is_endless, file);
        sqlite3_limit(database, SQLITE_LIMIT_LENGTH, DATABASE_MOST_VALUE_BYTES);
        sqlite3_limit(database, SQLITE_LIMIT_ATTACHED, 0);
        sqlite3_drop_modules(database, NULL);
        sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
        sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
        sqlite3_db_config(database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
        /* On a read-only connection, all this does is to let a cut file be opened. */
        sqlite3_db_config(database, SQLITE_DBCONFIG_WRITABLE_SCHEMA, 1, NULL);
        status = sqlite3_exec(database, "SELECT 1 FROM sqlite_master LIMIT 1", NULL, NULL, NULL);
    }
    if (status != SQLITE_OK) {
        const char *damage = source_damage(source);
        error_format(error, "%s: %s", source_name(source),
                     damage != NULL ? damage : sqlite3_errstr(status));
        sqlite3_close(database);
        return NULL;
    }
    return database;
}

#endif
