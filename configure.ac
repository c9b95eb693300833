AC_PREREQ([2.69])
AC_INIT([pmix_custom], [0.4.0], [], [pmix_custom])
AC_CONFIG_SRCDIR([plugins/mpi/plugin.cpp])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects no-define tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

# -g1 is enough for backtraces with line numbers. Full debug information adds a quarter to the build's time.
: "${CXXFLAGS=-g1 -O2}" "${AR_FLAGS=cr}"
AC_PROG_CC
AC_PROG_CXX
AM_PROG_AR
LT_INIT([disable-static pic-only])
m4_ifndef([PKG_PROG_PKG_CONFIG], [m4_fatal([pkg-config is missing: install the package pkg-config])])
PKG_PROG_PKG_CONFIG
AC_LANG([C++])

PMIX_CUSTOM_COMPILER
AC_ARG_ENABLE([precompiled-header],
              [AS_HELP_STRING([--enable-precompiled-header], [parse the standard library once, for a quicker build])])
AM_CONDITIONAL([PRECOMPILE], [test "$enable_precompiled_header" = yes])
PMIX_CUSTOM_SLURM
PMIX_CUSTOM_PMIX

PMIX_CUSTOM_LIBRARY([HWLOC], [hwloc >= 2.1], [libhwloc-dev], [hwloc-devel])
PMIX_CUSTOM_LIBRARY([EVENT], [libevent_core >= 2.1], [libevent-dev], [libevent-devel])
PMIX_CUSTOM_LIBRARY([SODIUM], [libsodium], [libsodium-dev], [libsodium-devel])
PMIX_CUSTOM_LIBRARY([FMT], [fmt >= 8], [libfmt-dev], [fmt-devel])
PMIX_CUSTOM_IF_HEADER([tl::expected], [tl/expected.hpp], [1],
                      [PMIX_CUSTOM_MISSING([tl/expected.hpp], [libexpected-dev], [expected-devel])])
PMIX_CUSTOM_TOOL

PMIX_CUSTOM_OPTIONAL([ucx], [UCX], [ucx >= 1.12], [libucx-dev], [ucx-devel])
PMIX_CUSTOM_OPTIONAL([libfabric], [OFI], [libfabric >= 1.11], [libfabric-dev], [libfabric-devel])
PMIX_CUSTOM_OPTIONAL([elfutils], [LIBDW], [libdw >= 0.170 libelf], [libdw-dev], [elfutils-devel])
AS_IF([test "$have_elfutils" = yes], [AC_DEFINE([HAVE_LIBDW])])
PKG_CHECK_MODULES([CHECK], [check], [have_check=yes], [have_check=no])
AM_CONDITIONAL([HAVE_CHECK], [test "$have_check" = yes])

PMIX_CUSTOM_STOP_IF_MISSING

AC_CONFIG_FILES([Makefile])
AC_OUTPUT

AC_MSG_NOTICE([
  Slurm:       $slurm_version
  plugin in:   $slurmplugindir
  the tool:    $have_tool
  UCX:         $have_ucx
  libfabric:   $have_libfabric
  elfutils:    $have_elfutils
  unit tests:  $have_check])
