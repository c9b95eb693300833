# Slurm loads only plugins of its own version. The 0 lets the spec be read before slurm-devel is installed.
%{!?slurm_version: %global slurm_version %(rpm -q --qf '%%{VERSION}' slurm-devel | grep '^[0-9]' || echo 0)}

# The transport modules are loaded only when chosen, so their libraries are only recommended.
%global __requires_exclude_from ^%{_libdir}/pmix_custom/
%global __provides_exclude_from ^%{_libdir}/(pmix_custom|slurm)/

# The plugin finds Slurm's functions in the program that loads it.
%undefine _strict_symbol_defs_build

Name:           pmix_custom
Version:        0.2.0
Release:        1.slurm%{slurm_version}%{?dist}
Summary:        PMIx plugin for Slurm
License:        Unspecified
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  gcc-c++ >= 12, make, pkgconfig
BuildRequires:  slurm-devel, pmix-devel, hwloc-devel, libevent-devel, libsodium-devel, elfutils-devel
BuildRequires:  fmt-devel, expected-devel, cli11-devel, json-devel
BuildRequires:  ucx-devel, libfabric-devel
Requires:       slurm = %{slurm_version}
Recommends:     ucx, libfabric

%description
Starts MPI and PMIx programs with "srun --mpi=pmix_custom". Install it on every
host that has Slurm, and rebuild it whenever Slurm is upgraded.

%prep
%setup -q

%build
%configure --with-slurm-plugindir=%{_libdir}/slurm
%make_build

%install
%make_install
find %{buildroot} -name '*.la' -delete
# The star matches manual pages once rpmbuild has compressed them.
find %{buildroot} ! -type d -printf '/%%P\n' | sed '\|^%{_mandir}/|s/$/*/' >installed-files
find %{buildroot} -type d -name %{name} -printf '%%%%dir /%%P\n' >>installed-files

%files -f installed-files
