# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash disable=SC2034
# For make-deb and make-rpm: sets $version and $date, and copies the sources to $tree, under $out.

# An outer make's variables and job server must not reach the packages' own build.
unset MAKEFLAGS MFLAGS MAKELEVEL DESTDIR PREFIX UNITDIR
umask 022

version=$(sed -n 's/^#define IBGW_VERSION "\(.*\)"$/\1/p' include/ibgw_version.h)
date=$(date -R)
# A later commit gives a later version, so that it is an upgrade.
if [ -e .git ]; then
	commit=$(TZ=UTC git log -1 --format=%cd.g%h --date=format-local:%Y%m%d%H%M%S)
	version=${version%%+*}+$commit
	date=$(git log -1 --format=%cD)
fi

rm -rf "${out:?}"
tree=$out/ibgw-$version
mkdir -p "$tree"
tar -c --exclude=__pycache__ --exclude='.*' CHANGELOG.md COPYING Documentation Kbuild Makefile \
	README.md compat drivers include kunit tools |
	tar -x --no-same-owner --no-same-permissions -C "$tree"
# So that the module and the programs state their package's version.
sed -i "s/^\(#define IBGW_VERSION \).*/\1\"$version\"/" "$tree/include/ibgw_version.h"
