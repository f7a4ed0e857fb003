# SPDX-License-Identifier: LGPL-2.1-or-later
# shellcheck shell=bash
# Installs the Debian packages that a script needs, saying so first.

# shellcheck disable=SC2034
build_packages=(gcc libc6-dev meson ninja-build pkgconf fuse3 libfuse3-dev libtracefs-dev
	libtraceevent-dev libbpf-dev libelf-dev libdw-dev libiberty-dev liblzma-dev libzstd-dev zlib1g-dev
	liburing-dev libseccomp-dev libjson-c-dev uthash-dev libcmocka-dev lowdown)

# Shows a command's output only if it fails.
quietly() {
	local output
	output=$("$@" 2>&1) || { echo "$output" >&2 && return 1; }
}

as_root() {
	if [ "$EUID" = 0 ]; then "$@"; else sudo "$@"; fi
}

need() {
	local missing=() package
	if ! command -v dpkg-query >/dev/null; then
		echo "This is not Debian. Assuming that you have: $*" >&2
		return
	fi
	for package; do
		dpkg-query -Wf '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
			missing+=("$package")
	done
	[ ${#missing[@]} -gt 0 ] || return 0
	echo "Installing with apt-get: ${missing[*]}" >&2
	quietly as_root apt-get update
	quietly as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "${missing[@]}"
}

# The compiler is installed; the other architecture's libraries are only unpacked, in build-ARCH/root.
need_cross() {
	local root=$PWD/build-$1/root apt
	local cpu=${1/i386/i686} libraries=$root/usr/lib/$1-linux-gnu
	need "gcc-$cpu-linux-gnu" "libc6-dev-$1-cross" qemu-user
	[ ! -e "$root/usr/include/uthash.h" ] || return 0
	mkdir -p "$root.apt/lists/partial"
	apt=(apt-get -o "APT::Architecture=$1" -o "APT::Architectures=$1" -o "Dir::State=$root.apt"
		-o "Dir::Cache=$root.apt" -o Dir::State::status=/dev/null -o APT::Sandbox::User=root)
	quietly "${apt[@]}" update
	(cd "$root.apt" && quietly "${apt[@]}" download lib{tracefs,traceevent}{1,-dev} libcmocka{0,-dev} uthash-dev)
	for package in "$root.apt"/*.deb; do dpkg-deb -x "$package" "$root"; done

	cat >"build-$1/cross.ini" <<-END
		[binaries]
		c = '$cpu-linux-gnu-gcc'
		ar = '$cpu-linux-gnu-ar'
		strip = '$cpu-linux-gnu-strip'
		pkgconfig = 'pkg-config'
		exe_wrapper = ['qemu-$1', '-L', '/usr/$cpu-linux-gnu', '-E', 'LD_LIBRARY_PATH=/usr/$cpu-linux-gnu/lib:$libraries']
		[properties]
		needs_exe_wrapper = true
		sys_root = '$root'
		pkg_config_libdir = '$libraries/pkgconfig'
		[built-in options]
		c_args = ['-I$root/usr/include']
		c_link_args = ['-L$libraries', '-Wl,-rpath-link,$libraries']
		[host_machine]
		system = 'linux'
		cpu_family = '${1/i386/x86}'
		cpu = '$cpu'
		endian = '$([ "$1" = s390x ] && echo big || echo little)'
	END
}
