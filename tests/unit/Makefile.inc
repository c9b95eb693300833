EXTRA_DIST += tests/unit/run-tsan tests/unit/sanitized-build.sh tests/unit/upcall_test.cpp

# A test program of any folder includes check.h and links libcheckmain.la.
check_LTLIBRARIES += libcheckmain.la
libcheckmain_la_SOURCES = tests/unit/check.cpp tests/unit/check.h
libcheckmain_la_LIBADD = $(CHECK_LIBS)

check_PROGRAMS += tests/unit/unit
TESTS += tests/unit/unit
tests_unit_unit_LDADD = libsim.la libcheckmain.la libcoordinator.la libpmi_bridge.la libcore.la
tests_unit_unit_SOURCES = \
	tests/unit/base_test.cpp \
	tests/unit/collective_test.cpp \
	tests/unit/fake_srun.h \
	tests/unit/inbox.h \
	tests/unit/io_test.cpp \
	tests/unit/job_test.cpp \
	tests/unit/peer_test.cpp \
	tests/unit/pmi_session_test.cpp \
	tests/unit/pmi_test.cpp \
	tests/unit/services_test.cpp \
	tests/unit/settings_test.cpp \
	tests/unit/srun_test.cpp \
	tests/unit/threads_test.cpp
