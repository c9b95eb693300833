dnl Finds Slurm's headers, and refuses a series that plugins/mpi/slurm_private.h has not been checked against.
AC_DEFUN([PMIX_CUSTOM_SLURM], [
AC_ARG_WITH([slurm], [AS_HELP_STRING([--with-slurm=PREFIX], [where Slurm is installed])], [], [with_slurm=yes])
AC_ARG_WITH([slurm-plugindir],
            [AS_HELP_STRING([--with-slurm-plugindir=DIR],
                            [where to put the plugins, or auto for Slurm's own folder (default: LIBDIR/slurm)])],
            [slurmplugindir=$withval], [slurmplugindir='${libdir}/slurm'])
AC_ARG_ENABLE([unknown-slurm], [AS_HELP_STRING([--enable-unknown-slurm], [build for an unchecked series of Slurm])])
AC_SUBST([slurmplugindir])
AS_CASE([$with_slurm], [yes|no|/usr], [], [
    AS_IF([test -f "$with_slurm/include/slurm/slurm.h"], [],
          [AC_MSG_ERROR([--with-slurm: there is no $with_slurm/include/slurm/slurm.h])])
    SLURM_CFLAGS="-isystem $with_slurm/include"])
AC_SUBST([SLURM_CFLAGS])

dnl Slurm keeps its private library beside its plugins, and srun is linked with that.
AS_CASE([$slurmplugindir], [auto|yes], [
    AS_CASE([$with_slurm], [yes|no], [srun=$(command -v srun)], [srun=$with_slurm/bin/srun])
    slurmplugindir=$(ldd "$srun" 2>/dev/null | sed -n 's|.* => \(/.*\)/libslurmfull\.so .*|\1|p')
    AS_IF([test -z "$slurmplugindir"], [AC_MSG_ERROR([Slurm's own folder of plugins is not found. Put srun in PATH, or name
the folder with --with-slurm-plugindir=DIR. This shows it: scontrol show config | grep PluginDir])])])

saved_CPPFLAGS=$CPPFLAGS
CPPFLAGS="$CPPFLAGS $SLURM_CFLAGS"
AC_MSG_CHECKING([for Slurm])
AC_COMPUTE_INT([slurm_number], [SLURM_VERSION_NUMBER], [#include <slurm/slurm_version.h>], [slurm_number=])
CPPFLAGS=$saved_CPPFLAGS
AS_IF([test -z "$slurm_number"], [
    AC_MSG_RESULT([no])
    PMIX_CUSTOM_MISSING([slurm/slurm.h], [libslurm-dev], [slurm-devel])
], [
    slurm_series=$(printf '%d.%02d' $((slurm_number / 65536)) $((slurm_number / 256 % 256)))
    slurm_version=$slurm_series.$((slurm_number % 256))
    AC_MSG_RESULT([$slurm_version])
    AS_CASE([$slurm_series], [22.05|23.02|23.11|24.05|24.11|25.05|25.11|26.05|26.11], [],
            [AS_IF([test "$enable_unknown_slurm" != yes], [AC_MSG_ERROR([Slurm $slurm_series is not a known series
(22.05 to 26.11). Compare plugins/mpi/slurm_private.h with its source, then give --enable-unknown-slurm.])])])
])
AC_SUBST([slurm_version])
])
