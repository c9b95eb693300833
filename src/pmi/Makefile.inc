# PMI-1 and PMI-2. A program that links this also needs libcore.la.
noinst_LTLIBRARIES += libpmi_bridge.la
libpmi_bridge_la_SOURCES = \
	src/pmi/bounds.h \
	src/pmi/client.cpp \
	src/pmi/client.h \
	src/pmi/command.cpp \
	src/pmi/command.h \
	src/pmi/gathering.cpp \
	src/pmi/gathering.h \
	src/pmi/key_space.cpp \
	src/pmi/key_space.h \
	src/pmi/names.cpp \
	src/pmi/names.h \
	src/pmi/node_attributes.cpp \
	src/pmi/node_attributes.h \
	src/pmi/process_mapping.cpp \
	src/pmi/process_mapping.h \
	src/pmi/request.cpp \
	src/pmi/request.h \
	src/pmi/ring.cpp \
	src/pmi/ring.h \
	src/pmi/server.cpp \
	src/pmi/server.h \
	src/pmi/session.cpp \
	src/pmi/session.h \
	src/pmi/spawn.cpp \
	src/pmi/spawn.h \
	src/pmi/store.cpp \
	src/pmi/store.h
