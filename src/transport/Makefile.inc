libcore_la_SOURCES += src/transport/module.cpp
libcore_la_LIBADD += -ldl

# Links over packets and blocks: what the two modules share.
noinst_LTLIBRARIES += libfabriclinks.la
libfabriclinks_la_SOURCES = \
	src/transport/fabric/fabric.h \
	src/transport/fabric/fabric_link.cpp \
	src/transport/fabric/fabric_link.h \
	src/transport/fabric/fabric_transport.cpp \
	src/transport/fabric/fabric_transport.h \
	src/transport/fabric/inbox.cpp \
	src/transport/fabric/inbox.h \
	src/transport/fabric/outbox.cpp \
	src/transport/fabric/outbox.h \
	src/transport/fabric/packet.cpp \
	src/transport/fabric/packet.h \
	src/transport/fabric/poller.cpp \
	src/transport/fabric/poller.h \
	src/transport/fabric/scoped_environment.h

if HAVE_UCX
module_LTLIBRARIES += transport_ucx.la
transport_ucx_la_CPPFLAGS = $(AM_CPPFLAGS) $(UCX_CFLAGS)
transport_ucx_la_LDFLAGS = $(LINK_AS_MODULE)
transport_ucx_la_LIBADD = libfabriclinks.la libcore.la $(UCX_LIBS)
transport_ucx_la_SOURCES = \
	src/transport/ucx/entry.cpp \
	src/transport/ucx/ucx_fabric.cpp \
	src/transport/ucx/ucx_fabric.h \
	src/transport/ucx/worker.cpp \
	src/transport/ucx/worker.h
endif

if HAVE_OFI
noinst_LTLIBRARIES += libofi.la
libofi_la_CPPFLAGS = $(AM_CPPFLAGS) $(OFI_CFLAGS)
libofi_la_LIBADD = $(OFI_LIBS)
libofi_la_SOURCES = \
	src/transport/ofi/endpoint.cpp \
	src/transport/ofi/endpoint.h \
	src/transport/ofi/handle.h \
	src/transport/ofi/ofi_fabric.cpp \
	src/transport/ofi/ofi_fabric.h \
	src/transport/ofi/packet_pool.h \
	src/transport/ofi/provider.cpp \
	src/transport/ofi/provider.h

module_LTLIBRARIES += transport_ofi.la
transport_ofi_la_CPPFLAGS = $(AM_CPPFLAGS) $(OFI_CFLAGS)
transport_ofi_la_LDFLAGS = $(LINK_AS_MODULE)
transport_ofi_la_LIBADD = libofi.la libfabriclinks.la libcore.la
transport_ofi_la_SOURCES = src/transport/ofi/entry.cpp
endif
