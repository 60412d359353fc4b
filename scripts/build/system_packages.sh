#!/bin/sh
# Installs the Debian or Ubuntu packages that are missing: those that duckseal needs, and any named as arguments.
# Without the right to install, it prints the one command that does.
set -eu

packages="g++ cmake ninja-build python3-venv nlohmann-json3-dev numactl $*"
if ! command -v dpkg-query >/dev/null; then
  echo "This is not Debian or Ubuntu. Going on in the hope that these are installed: $packages" >&2
  exit 0
fi

missing=""
for package in $packages; do
  dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

if [ "$(id -u)" = 0 ]; then
  as_root=""
elif sudo -n true 2>/dev/null; then
  as_root="sudo -n"
else
  printf 'Some system packages are missing. Run this, then try again:\n\n  sudo sh -c "apt-get update && apt-get install -y%s"\n\n' "$missing" >&2
  exit 1
fi
echo "Installing$missing"
# The tests start an sshd of their own, on loopback. This file keeps the new package from starting the system's.
case "$missing" in *openssh-server*) $as_root install -D -m 644 /dev/null /etc/ssh/sshd_not_to_be_run ;; esac
$as_root apt-get update -qq
# shellcheck disable=SC2086
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing >/dev/null
