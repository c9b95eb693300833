ACLOCAL_AMFLAGS = -I m4

agentdir = $(pkglibexecdir)
moduledir = $(pkglibdir)

AM_CPPFLAGS = -I$(top_srcdir)/src -iquote $(top_srcdir) -iquote $(top_srcdir)/tests \
	$(FMT_CFLAGS) $(EVENT_CFLAGS) $(SODIUM_CFLAGS) \
	-DAGENT_PATH='"$(agentdir)/pmix-custom-agent"' -DEXEC_PATH='"$(agentdir)/pmix-custom-exec"' \
	-DSAMPLER_PATH='"$(agentdir)/pmix-custom-sampler"' -DSTAND_IN_PATH='"$(agentdir)/pmix-custom-stand-in"' \
	-DMODULE_DIRECTORY='"$(moduledir)"'
WARNINGS = -Wall -Wextra -Wshadow -Wformat=2 $(WERROR)
HARDENING = -fstack-protector-strong -fvisibility=hidden -ffunction-sections -fdata-sections
AM_CFLAGS = $(WARNINGS) $(HARDENING)
AM_CXXFLAGS = -std=c++20 -pthread -D_GLIBCXX_ASSERTIONS -fvisibility-inlines-hidden $(WARNINGS) $(HARDENING) \
	$(PRECOMPILED)
# libtool passes on a convenience library's libraries, but not their run paths.
run_paths = $(filter -R%,$(1))
AM_LDFLAGS = -Wl,--gc-sections -Wl,--as-needed -Wl,-z,relro $(call run_paths,$(FMT_LIBS) $(EVENT_LIBS) $(SODIUM_LIBS))
LINK_AS_MODULE = $(AM_LDFLAGS) -module -avoid-version -shared

# Each folder's Makefile.inc adds to these.
noinst_LTLIBRARIES =
slurmplugin_LTLIBRARIES =
module_LTLIBRARIES =
agent_PROGRAMS =
bin_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
EXTRA_PROGRAMS =
check_LTLIBRARIES =
TESTS =
CLEANFILES =
EXTRA_DIST = .clang-format .clang-tidy README README.md doc

include src/Makefile.inc
include plugins/mpi/Makefile.inc
include plugins/spank/Makefile.inc
include doc/man/Makefile.inc
include contrib/Makefile.inc
include tests/Makefile.inc

if PRECOMPILE
standard_headers = algorithm array chrono deque filesystem functional list map memory mutex optional set span string \
	thread variant vector fmt/format.h
# make updates a file that it includes before any other target. With -fPIC, programs and libraries can share the header.
-include units/precompiled.mk
units/precompiled.mk: PRECOMPILED = -fPIC
units/precompiled.mk: Makefile
	$(AM_V_GEN)$(MKDIR_P) units && printf '#include <%s>\n' $(standard_headers) >units/standard.h
	$(AM_V_at)$(CXXCOMPILE) -x c++-header units/standard.h -o units/standard.h.gch
	$(AM_V_at)echo 'PRECOMPILED = -fPIC -Winvalid-pch --include=units/standard.h' >$@
endif

AM_DISTCHECK_CONFIGURE_FLAGS = --enable-werror

# Modules are only ever opened by name, so libtool's archives are clutter.
install-data-hook:
	rm -f $(DESTDIR)$(slurmplugindir)/*pmix_custom.la $(DESTDIR)$(moduledir)/*.la

uninstall-local:
	rm -f $(DESTDIR)$(slurmplugindir)/*pmix_custom.so $(DESTDIR)$(moduledir)/*.so
	rm -f $(DESTDIR)$(slurmplugindir)/as-pmix/mpi_pmix.so

dist-hook:
	find $(distdir) -name __pycache__ -prune -exec rm -rf {} +
