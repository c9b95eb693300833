libcore_la_SOURCES += src/transport/module.cpp
libcore_la_LIBADD += -ldl
