# SPDX-License-Identifier: GPL-2.0-or-later
# make-rpm fills in the version and the date. The names of packages are Fedora's and RHEL's.

%global unitdir %{_prefix}/lib/systemd/system
%global module_source %{_usrsrc}/%{name}-%{version}
%global debug_package %{nil}

Name:           ibgw
Version:        @VERSION@
Release:        1%{?dist}
Summary:        Gateway between InfiniBand and RoCEv2
License:        GPL-2.0-or-later
Group:          System/Networking
URL:            https://ibgw.example
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  gawk
BuildRequires:  gcc
BuildRequires:  make
BuildRequires:  pkgconfig(gnutls)
BuildRequires:  pkgconfig(grpc)
BuildRequires:  pkgconfig(json-c)
BuildRequires:  pkgconfig(libibverbs)
BuildRequires:  pkgconfig(libmicrohttpd)
BuildRequires:  pkgconfig(libnl-genl-3.0)
BuildRequires:  pkgconfig(libnl-route-3.0)
BuildRequires:  pkgconfig(libpcap)
BuildRequires:  pkgconfig(libprotobuf-c)
BuildRequires:  pkgconfig(librdmacm)
BuildRequires:  pkgconfig(netsnmp-agent)
BuildRequires:  pkgconfig(yaml-0.1)
BuildRequires:  protobuf-c-compiler

%description
ibgw lets unmodified RDMA programs on an InfiniBand subnet connect to
unmodified RoCEv2 hosts. It also gives Linux a software InfiniBand adapter,
cabled over any Ethernet interface.

%package dkms
Summary:        Gateway between InfiniBand and RoCEv2 - kernel module
Group:          System/Kernel
BuildArch:      noarch
Requires:       dkms
Requires(post): dkms
Requires(preun): dkms
Recommends:     ibgw-tools

%description dkms
The source of ibgw's kernel module, which DKMS builds and signs for each kernel
whose headers are installed.

%package tools
Summary:        Gateway between InfiniBand and RoCEv2 - tools
Group:          System/Networking
Recommends:     ibgw-dkms
Recommends:     iproute

%description tools
ibgwctl, which configures, watches and diagnoses gateways, units that
configure them and their NICs at boot, the RoCEv2 fabric tester ibgw-validate,
and the manual.

%package -n ibgwd
Summary:        Gateway between InfiniBand and RoCEv2 - management daemon
Group:          System/Networking
Recommends:     ibgw-tools

%description -n ibgwd
This optional daemon serves a REST API, Prometheus metrics, streaming telemetry
over gRPC, and an SNMP subagent. By default it listens only on loopback. No
traffic passes through it.

%prep
%setup -q

%build
# The archive has whatever was built in the checkout.
make clean
make %{?_smp_mflags} CFLAGS="%{optflags} -fPIE" LDFLAGS="%{?build_ldflags} -pie -Wl,-z,now" \
    tools manuals ibgwd

%install
make install-tools install-ibgwd DESTDIR=%{buildroot} PREFIX=%{_prefix} UNITDIR=%{unitdir}
install -d %{buildroot}%{_sysconfdir}/ibgw %{buildroot}%{module_source}
cp -r Kbuild compat drivers include %{buildroot}%{module_source}
sed 's/#MODULE_VERSION#/%{version}/' tools/packaging/dkms.conf \
    >%{buildroot}%{module_source}/dkms.conf
# Not every system's rpmbuild does these by itself.
strip %{buildroot}%{_prefix}/sbin/*
gzip -9n %{buildroot}%{_mandir}/man8/*

%check
%{buildroot}%{_prefix}/sbin/ibgwctl help >/dev/null

# A kernel that is skipped, or that has no headers, must not fail the transaction.
%post dkms
dkms add --rpm_safe_upgrade -m %{name} -v %{version} || :
for headers in /lib/modules/*/build/Makefile; do
    [ -e "$headers" ] || continue
    release=${headers#/lib/modules/}
    dkms install --force -m %{name} -v %{version} -k "${release%%%%/*}" || :
done

%preun dkms
dkms remove --rpm_safe_upgrade -m %{name} -v %{version} --all || :

# An upgrade must not apply the file again: that would undo what was changed and not yet saved.
%post tools
[ "$1" != 1 ] || systemctl --no-reload enable ibgw.service || :

%preun tools
[ "$1" != 0 ] || systemctl --no-reload disable ibgw.service ibgw-nic@.service || :

%post -n ibgwd
[ "$1" != 1 ] || systemctl --no-reload preset ibgwd.service || :

%preun -n ibgwd
[ "$1" != 0 ] || systemctl --no-reload disable --now ibgwd.service || :

%postun -n ibgwd
[ "$1" = 0 ] || { systemctl daemon-reload && systemctl try-restart ibgwd.service; } || :

%files dkms
%license COPYING
%doc CHANGELOG.md
%{module_source}

%files tools
%license COPYING
%dir %{_sysconfdir}/ibgw
%{_prefix}/sbin/ibgwctl
%{_prefix}/sbin/ibgw-validate
%{unitdir}/ibgw.service
%{unitdir}/ibgw-nic@.service
%{_mandir}/man8/ibgwctl.8*
%{_mandir}/man8/ibgw-validate.8*
%{_datadir}/bash-completion/completions/*
%doc %{_datadir}/doc/ibgw

%files -n ibgwd
%license COPYING
%doc CHANGELOG.md
%{_prefix}/sbin/ibgwd
%{unitdir}/ibgwd.service
%{_mandir}/man8/ibgwd.8*
%{_datadir}/ibgw
%{_datadir}/snmp/mibs/IBGW-MIB.txt

%changelog
* @DATE@ The ibgw developers <developers@ibgw.example> - @VERSION@-1
- Built by `make rpm`. The git log has the changes.
