noinst_LTLIBRARIES += libcoordinator.la
libcoordinator_la_SOURCES = \
	src/coordinator/absentees.cpp \
	src/coordinator/absentees.h \
	src/coordinator/agents.cpp \
	src/coordinator/agents.h \
	src/coordinator/allocation.cpp \
	src/coordinator/allocation.h \
	src/coordinator/coordinator.cpp \
	src/coordinator/coordinator.h \
	src/coordinator/coordinator_thread.cpp \
	src/coordinator/coordinator_thread.h \
	src/coordinator/diagnosis.cpp \
	src/coordinator/diagnosis.h \
	src/coordinator/judge.cpp \
	src/coordinator/judge.h \
	src/coordinator/multi_prog.cpp \
	src/coordinator/multi_prog.h \
	src/coordinator/roll.cpp \
	src/coordinator/roll.h \
	src/coordinator/srun.h \
	src/coordinator/verdict.cpp \
	src/coordinator/verdict.h
