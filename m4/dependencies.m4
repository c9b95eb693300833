dnl Each check notes what is missing and goes on, so that one run names every package to install.

dnl PMIX_CUSTOM_MISSING(WHAT, DEBIAN-PACKAGE, RPM-PACKAGE)
AC_DEFUN([PMIX_CUSTOM_MISSING], [
missing_dependencies="$missing_dependencies
  $1: install $2 (Debian, Ubuntu) or $3 (RHEL, Fedora)"
])

AC_DEFUN([PMIX_CUSTOM_STOP_IF_MISSING], [
AS_IF([test -n "$missing_dependencies"], [AC_MSG_ERROR([these are missing:$missing_dependencies])])
])

dnl PMIX_CUSTOM_REMEMBER_PATH(VARIABLE): a library outside the loader's path is found where it was linked, since neither
dnl Slurm's daemons nor the agent have an LD_LIBRARY_PATH.
AC_DEFUN([PMIX_CUSTOM_REMEMBER_PATH], [
for flag in $$1_LIBS; do
    AS_CASE([$flag], [-L/*], [$1_LIBS="$$1_LIBS -R${flag@%:@-L}"])
done
])

dnl PMIX_CUSTOM_LIBRARY(VARIABLE, PKG-CONFIG-MODULE, DEBIAN-PACKAGE, RPM-PACKAGE)
AC_DEFUN([PMIX_CUSTOM_LIBRARY], [
PKG_CHECK_MODULES([$1], [$2], [PMIX_CUSTOM_REMEMBER_PATH([$1])], [PMIX_CUSTOM_MISSING([$2], [$3], [$4])])
])

dnl PMIX_CUSTOM_IF_HEADER(WHAT, HEADER, CONDITION-ON-ITS-MACROS, OTHERWISE)
AC_DEFUN([PMIX_CUSTOM_IF_HEADER], [
AC_MSG_CHECKING([for $1])
AC_PREPROC_IFELSE([AC_LANG_SOURCE([[#include <$2>
#if !($3)
#error too old
#endif]])], [AC_MSG_RESULT([yes])], [AC_MSG_RESULT([no])
$4])
])

dnl The plugin works without the tool, and only the tool needs these libraries.
AC_DEFUN([PMIX_CUSTOM_TOOL], [
AC_ARG_WITH([tool], [AS_HELP_STRING([--with-tool], [build pmix-custom (default: if its libraries are found)])],
            [], [with_tool=check])
have_tool=no
AS_IF([test "$with_tool" != no], [
    missing_before=$missing_dependencies
    missing_dependencies=
    PMIX_CUSTOM_IF_HEADER([CLI11 >= 2.0], [CLI/Version.hpp], [CLI11_VERSION_MAJOR >= 2],
                          [PMIX_CUSTOM_MISSING([CLI11 >= 2.0], [libcli11-dev], [cli11-devel])])
    PMIX_CUSTOM_IF_HEADER([nlohmann-json >= 3.9], [nlohmann/json.hpp],
                          [NLOHMANN_JSON_VERSION_MAJOR * 100 + NLOHMANN_JSON_VERSION_MINOR >= 309],
                          [PMIX_CUSTOM_MISSING([nlohmann-json >= 3.9], [nlohmann-json3-dev], [json-devel])])
    AS_IF([test -z "$missing_dependencies"], [have_tool=yes], [test "$with_tool" = check], [
        AC_MSG_WARN([building without the tool pmix-custom, which needs:$missing_dependencies])
        missing_dependencies=])
    missing_dependencies=$missing_before$missing_dependencies])
AM_CONDITIONAL([HAVE_TOOL], [test "$have_tool" = yes])
])

dnl PMIX_CUSTOM_SEARCH(PREFIX): makes pkg-config look under the value of a --with option first.
AC_DEFUN([PMIX_CUSTOM_SEARCH], [
AS_CASE([$1], [yes|no|check], [], [
    AS_IF([test -d "$1"], [], [AC_MSG_ERROR([$1 is not a directory])])
    export PKG_CONFIG_PATH="$1/lib/pkgconfig:$1/lib64/pkgconfig${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}"])
])

dnl PMIX_CUSTOM_OPTIONAL(OPTION, VARIABLE, PKG-CONFIG-MODULE, DEBIAN-PACKAGE, RPM-PACKAGE)
AC_DEFUN([PMIX_CUSTOM_OPTIONAL], [
AC_ARG_WITH([$1], [AS_HELP_STRING([--with-$1@<:@=PREFIX@:>@], [build with $1 (default: if found)])],
            [], [with_$1=check])
PMIX_CUSTOM_SEARCH([$with_$1])
have_$1=no
AS_IF([test "$with_$1" != no], [
    PKG_CHECK_MODULES([$2], [$3], [have_$1=yes; PMIX_CUSTOM_REMEMBER_PATH([$2])],
                      [AS_IF([test "$with_$1" != check], [PMIX_CUSTOM_MISSING([$3], [$4], [$5])])])])
AM_CONDITIONAL([HAVE_$2], [test "$have_$1" = yes])
])

AC_DEFUN([PMIX_CUSTOM_COMPILER], [
AC_MSG_CHECKING([whether $CXX knows C++20])
saved_CXXFLAGS=$CXXFLAGS
CXXFLAGS="-std=c++20 $CXXFLAGS"
AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[#include <memory>]], [[std::make_unique_for_overwrite<char[]>(1);]])],
                  [AC_MSG_RESULT([yes])],
                  [AC_MSG_RESULT([no])
                   PMIX_CUSTOM_MISSING([a C++20 compiler (GCC 11 or later)], [g++], [gcc-toolset-12])])
CXXFLAGS=$saved_CXXFLAGS
AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make compiler warnings errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])
])

AC_DEFUN([PMIX_CUSTOM_PMIX], [
AC_ARG_WITH([pmix], [AS_HELP_STRING([--with-pmix=PREFIX], [where libpmix is installed])], [], [with_pmix=yes])
PMIX_CUSTOM_SEARCH([$with_pmix])
PMIX_CUSTOM_LIBRARY([PMIX], [pmix >= 4.2], [libpmix-dev], [pmix-devel])
dnl As system headers, so that their warnings are not ours.
PMIX_CFLAGS=$(echo " $PMIX_CFLAGS" | sed 's| -I/usr/include | |; s| -I| -isystem |g')

AC_LANG_PUSH([C])
saved_CPPFLAGS=$CPPFLAGS
dnl The internal headers name the public ones from the prefix.
PMIX_CFLAGS="$PMIX_CFLAGS -isystem $($PKG_CONFIG --variable=prefix pmix 2>/dev/null)/"
CPPFLAGS="$CPPFLAGS $PMIX_CFLAGS"
AC_CHECK_HEADER([src/server/pmix_server_ops.h], [PMIX_CFLAGS="$PMIX_CFLAGS -DHAVE_PMIX_INTERNALS"],
                [AC_MSG_WARN([without libpmix's internal headers, a rank that waits inside its node is not seen])],
                [#include <src/include/pmix_config.h>])
CPPFLAGS=$saved_CPPFLAGS
AC_LANG_POP([C])
])
