check_LTLIBRARIES += libsim.la
libsim_la_SOURCES = \
	tests/sim/frame_network.cpp \
	tests/sim/frame_network.h \
	tests/sim/heap.cpp \
	tests/sim/heap.h \
	tests/sim/network.cpp \
	tests/sim/network.h \
	tests/sim/random.h \
	tests/sim/scheduler.cpp \
	tests/sim/scheduler.h \
	tests/sim/workload.cpp \
	tests/sim/workload.h

check_PROGRAMS += tests/sim/sim
TESTS += tests/sim/sim
tests_sim_sim_LDADD = libsim.la libcheckmain.la libcoordinator.la libcore.la
tests_sim_sim_SOURCES = \
	tests/sim/coordinator_test.cpp \
	tests/sim/scale_test.cpp \
	tests/sim/seeds_test.cpp \
	tests/sim/step.cpp \
	tests/sim/step.h

check_PROGRAMS += tests/sim/figures
tests_sim_figures_LDADD = libsim.la libcore.la
tests_sim_figures_SOURCES = tests/sim/figures.cpp
