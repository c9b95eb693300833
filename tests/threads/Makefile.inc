# The handoffs between threads. CI runs them under ThreadSanitizer too.
check_PROGRAMS += tests/threads/threads tests/threads/pmix_script
TESTS += tests/threads/threads
tests_threads_threads_CPPFLAGS = $(AM_CPPFLAGS) $(HWLOC_CFLAGS) \
	-DPMIX_SCRIPT='"$(abs_builddir)/tests/threads/pmix_script"'
tests_threads_threads_LDFLAGS = $(LINK_AS_AGENT)
tests_threads_threads_LDADD = libcheckmain.la libagent.la libbridges.la libcoordinator.la libcore.la
EXTRA_tests_threads_threads_DEPENDENCIES = tests/threads/pmix_script$(EXEEXT)
nodist_tests_threads_threads_SOURCES = units/tests/threads.cpp

tests_threads_pmix_script_CPPFLAGS = -D_GNU_SOURCE $(PMIX_CFLAGS)
tests_threads_pmix_script_LDADD = $(PMIX_LIBS)
tests_threads_pmix_script_SOURCES = tests/cluster/programs/pmix_script.c
