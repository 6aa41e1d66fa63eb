AM_CPPFLAGS = -include config.h -I$(srcdir)/src -I$(srcdir)/tests -Igenerated \
	$(REQUIRED_CFLAGS) $(ISAL_CFLAGS) $(PROTOBUF_C_CFLAGS) $(SQLITE_CFLAGS) $(ZSTD_CFLAGS) \
	$(LIBARCHIVE_CFLAGS) $(CMOCKA_CFLAGS)
# gcc 12 moves an interval that came in two registers through memory into one, and stalls on it.
AM_CFLAGS = -std=c11 -pthread -fno-tree-slp-vectorize \
	-Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes \
	-Wmissing-prototypes -Wwrite-strings -Wvla -Wformat-security $(WERROR)
PRODUCT_LIBS = librankline.a $(REQUIRED_LIBS) $(ISAL_LIBS) $(PROTOBUF_C_LIBS) $(SQLITE_LIBS) \
	$(LIBARCHIVE_LIBS) $(ZSTD_LIBS)

bin_PROGRAMS = rankline
rankline_SOURCES = src/cli/main.c
rankline_LDADD = $(PRODUCT_LIBS)

# Everything but main, so that the tests link the same code.
noinst_LIBRARIES = librankline.a
nodist_librankline_a_SOURCES =

BUILT_SOURCES =
CLEANFILES = $(BUILT_SOURCES)
EXTRA_DIST = README.md bootstrap src/README.md

include src/sources.am
include src/cli/completion.am
include src/formats/chakra/chakra.am
include themes/themes.am
include tests/tests.am

# For tools that need the generated headers without a build.
.PHONY: built-sources
built-sources: $(BUILT_SOURCES)
