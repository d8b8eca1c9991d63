# What tools/dev installs. These lists use no name that is particular to one release.

build_packages=(
  ccache doctest-dev g++ libcaf-dev libcli11-dev libdlpack-dev libdnnl-dev libedit-dev libeigen3-dev
  libfarmhash-dev libfmt-dev libgif-dev libhighwayhash-dev libhwy-dev libicu-dev libisal-dev
  libjpeg-dev libkissfft-dev libleveldb-dev libpng-dev libprotobuf-dev librandom123-dev libre2-dev
  libssl-dev libxxhash-dev libzip-dev meson ninja-build nlohmann-json3-dev pkgconf
  prometheus-cpp-dev protobuf-compiler zlib1g-dev
)
# Boost's versions conflict with each other, and any will do.
[[ -f /usr/include/boost/version.hpp ]] || build_packages+=(libboost-dev)

test_packages=(
  dataset-fashion-mnist etcd-server fish groff-base iproute2 openmpi-bin openssl python3-numpy
  python3-pytest zsh
)
allreduce_peers=(libgloo-dev libopenmpi-dev openmpi-bin)

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "This system has no apt, so install its own form of these Debian packages: $*" >&2
    return
  fi
  local missing=() package
  for package in "$@"; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}" >&2
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq -o DPkg::Lock::Timeout=300 --no-install-recommends "${missing[@]}" >/dev/null
}

# Puts the Python tools of tools/requirements/NAME.txt on PATH.
use_python_tools() {
  local folder=$PWD/build/python-$1 list=tools/requirements/$1.txt
  if ! cmp -s "$list" "$folder/installed.txt"; then
    install_packages python3-venv
    /usr/bin/python3 -m venv "$folder"
    "$folder/bin/pip" install -q -r "$list"
    cp "$list" "$folder/installed.txt"
  fi
  export PATH=$folder/bin:$PATH PYTHONPATH=$PWD/tools TF_CPP_MIN_LOG_LEVEL=3
}
