# Sourced by the scripts beside it: the Debian packages, and how to build.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)

build_packages=(g++ cmake ninja-build binutils liburing-dev libpfm4-dev libjemalloc-dev
                libcli11-dev libfmt-dev nlohmann-json3-dev libjs-chart.js libgc-dev libasmjit-dev valgrind
                zlib1g-dev libmimalloc-dev)
test_packages=(libgtest-dev libgmock-dev librapidcheck-dev libbenchmark-dev libseccomp-dev libnuma-dev spin
               gdb nodejs openjdk-17-jdk-headless redis-tools clang libclang-rt-dev
               python3-redis node-redis libhiredis-dev neko guile-3.0 ecl w3m)
packaging_packages=(clang libc++-dev libc++abi-dev dpkg-dev file git pkgconf)
lint_packages=(clang-format clang-tidy)
guest_packages=(qemu-system-x86 busybox-static cpio)

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# Installs those of the named packages that are missing. Elsewhere than on Debian and its
# derivatives, CMake names what it cannot find.
install_packages() {
  command -v dpkg-query >/dev/null || return 0
  local package missing=() as_root=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Abbrev}' "$package" 2>/dev/null) == *?i\ * ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    command -v sudo >/dev/null || die "as root, run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=300)
  # Slim images lack this folder, and the JDK's package fails without it.
  "${as_root[@]}" mkdir -p /usr/share/man/man1
  { "${apt[@]}" update && "${apt[@]}" install -y --no-install-recommends "${missing[@]}"; } \
    </dev/null >&2 || die "cannot install ${missing[*]}"
}

# configure PRESET [CMAKE ARGUMENT...]
configure() {
  (cd "$root" && cmake --log-level=WARNING --preset "$@") >&2 || die "cannot configure $1"
}

# build PRESET [CMAKE ARGUMENT...]
build() {
  (cd "$root" && cmake --build -j "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --preset "$@") >&2 ||
    die "cannot build $1"
}
