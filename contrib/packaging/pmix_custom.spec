# rpmbuild takes --without ucx, --without libfabric, --without tool, --define "pmix_prefix PREFIX" and
# --define "configure_options OPTIONS".
%bcond_without ucx
%bcond_without libfabric
%bcond_without tool

# The installed Slurm's package, such as slurm or slurm-ohpc, and the folder of its private library and its plugins.
# The last of each line's values lets the spec be read before Slurm is installed.
%{!?slurm_package: %global slurm_package %(rpm -qf --qf '%%{NAME}' %{_bindir}/srun 2>/dev/null | grep -v ' ' || echo slurm)}
%{!?slurm_version: %global slurm_version %(rpm -q --qf '%%{VERSION}' %{slurm_package} | grep '^[0-9]' || echo 0)}
%{!?slurm_plugindir: %global slurm_plugindir %(rpm -ql %{slurm_package} | sed -n 's|/libslurmfull.so$||p' | grep . || echo %{_libdir}/slurm)}

# Their own compilers are older than GCC 11.
%if 0%{?rhel} == 8
%global compiler_package gcc-toolset-12-gcc-c++
%global choose_compiler . /opt/rh/gcc-toolset-12/enable
%endif
%if 0%{?sle_version}
%global compiler_package gcc12-c++
%global choose_compiler export CC=gcc-12 CXX=g++-12
%endif

# A libpmix in its own prefix may belong to no package, and is found by a run path.
%if %{defined pmix_prefix}
%global __requires_exclude ^libpmix
%global __brp_check_rpaths %{nil}
%endif

# The transport modules are loaded only when chosen, so their libraries are only recommended.
%global __requires_exclude_from ^%{_libdir}/pmix_custom/
%global __provides_exclude_from ^(%{_libdir}/pmix_custom|%{slurm_plugindir})/

# The plugin finds Slurm's functions in the program that loads it.
%undefine _strict_symbol_defs_build

Name:           pmix_custom
Version:        0.4.0
Release:        1.slurm%{slurm_version}%{?dist}
Summary:        PMIx plugin for Slurm
License:        Unspecified
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  %{?compiler_package}%{!?compiler_package:gcc-c++ >= 11}, make, pkgconfig
BuildRequires:  %{_bindir}/srun, %{_includedir}/slurm/slurm.h
BuildRequires:  hwloc-devel, libevent-devel, libsodium-devel, elfutils-devel, fmt-devel, expected-devel
%if %{undefined pmix_prefix}
BuildRequires:  pmix-devel >= 4.2
%endif
%if %{with tool}
BuildRequires:  cli11-devel, json-devel
%endif
%if %{with ucx}
BuildRequires:  ucx-devel
Recommends:     ucx
%endif
%if %{with libfabric}
BuildRequires:  libfabric-devel
Recommends:     libfabric
%endif
# Slurm loads only plugins of its own version.
Requires:       %{slurm_package} = %{slurm_version}

%description
Starts MPI and PMIx programs with "srun --mpi=pmix_custom". Install it on every
host that has Slurm, and rebuild it whenever Slurm is upgraded.

%prep
%setup -q

%build
%{?choose_compiler}
%configure --with-slurm-plugindir=%{slurm_plugindir} %{?pmix_prefix:--with-pmix=%{pmix_prefix}} \
    --with%{!?with_ucx:out}-ucx --with%{!?with_libfabric:out}-libfabric --with%{!?with_tool:out}-tool \
    %{?configure_options}
%make_build

%install
%{?choose_compiler}
%make_install
find %{buildroot} -name '*.la' -delete
# The star matches manual pages once rpmbuild has compressed them.
find %{buildroot} ! -type d -printf '/%%P\n' | sed '\|^%{_mandir}/|s/$/*/' >installed-files
find %{buildroot} -type d -printf '%%%%dir /%%P\n' | grep -E '/(%{name}|as-pmix)(/|$)' >>installed-files

%files -f installed-files
