AC_PREREQ([2.69])
AC_INIT([rankline], [0.2.0])
AC_CONFIG_SRCDIR([src/model/job.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_CONDITIONAL([CROSS_COMPILING], [test "$cross_compiling" = yes])
AC_USE_SYSTEM_EXTENSIONS
AC_SYS_LARGEFILE
: "${ARFLAGS=cr}"
AC_SUBST([ARFLAGS])
AM_PROG_AR
AC_PROG_RANLIB
PKG_PROG_PKG_CONFIG

PKG_CHECK_MODULES([REQUIRED], [ncursesw libcjson libpcre2-8 zlib])
AC_SEARCH_LIBS([floor], [m])

# RANKLINE_OPTIONAL(option, VARIABLE, what it gives, test that sets found=yes)
# Used where it is found, required by --with-option and left out by --without-option.
AC_DEFUN([RANKLINE_OPTIONAL], [
    AC_ARG_WITH([$1], [AS_HELP_STRING([--without-$1], [build without $3])],
        [wanted=$withval], [wanted=auto])
    found=no
    AS_IF([test "$wanted" != no], [$4])
    AS_IF([test "$wanted$found" = yesno], [AC_MSG_ERROR([--with-$1 was given, but it is missing])])
    AS_IF([test "$found" = yes], [AC_DEFINE([HAVE_$2], [1], [Define for $3.])])
    AM_CONDITIONAL([HAVE_$2], [test "$found" = yes])
    AC_MSG_NOTICE([$3: $found])
])

RANKLINE_OPTIONAL([isal], [ISAL], [faster gzip through ISA-L],
    [PKG_CHECK_MODULES([ISAL], [libisal], [found=yes], [found=no])])

RANKLINE_OPTIONAL([protobuf-c], [PROTOBUF_C], [Chakra files through protobuf-c],
    [AC_CHECK_PROGS([PROTOC_C], [protoc-c])
     AS_IF([test -n "$PROTOC_C"],
        [PKG_CHECK_MODULES([PROTOBUF_C], [libprotobuf-c], [found=yes], [found=no])])])

RANKLINE_OPTIONAL([libiberty], [LIBIBERTY], [demangled kernel names through libiberty],
    [AC_CHECK_HEADER([libiberty/demangle.h],
        [AC_SEARCH_LIBS([cplus_demangle_v3], [iberty], [found=yes])], [],
        [#define HAVE_DECL_BASENAME 1])])

RANKLINE_OPTIONAL([sqlite], [SQLITE], [Nsight Systems reports through SQLite],
    [PKG_CHECK_MODULES([SQLITE], [sqlite3 >= 3.31], [found=yes], [found=no])])

RANKLINE_OPTIONAL([zstd], [ZSTD], [zstd files through libzstd],
    [PKG_CHECK_MODULES([ZSTD], [libzstd >= 1.4], [found=yes], [found=no])])

RANKLINE_OPTIONAL([libarchive], [LIBARCHIVE], [tar and zip archives through libarchive],
    [PKG_CHECK_MODULES([LIBARCHIVE], [libarchive >= 3.2], [found=yes], [found=no])])

# Unless the program is static, it loads libarchive only when it meets an archive.
AS_CASE([$found:$LDFLAGS], [yes:*-static | yes:*-static\ *], [], [yes:*],
    [AC_SEARCH_LIBS([dlopen], [dl],
        [AC_DEFINE([LIBARCHIVE_SONAME], ["libarchive.so.13"], [The name of every libarchive 3.])])])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make warnings errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])

# Only the tests need these.
PKG_CHECK_MODULES([CMOCKA], [cmocka], [], [AC_MSG_WARN([make check needs cmocka])])
AC_CHECK_PROGS([PYTHON], [python3], [python3])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
