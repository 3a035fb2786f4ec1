#!/usr/bin/env bash
# package-deb.sh BUILD FOLDER: packs a finished build as FOLDER/ingot_VERSION_ARCH.deb, for the
# release of Debian or Ubuntu that it was built on.
set -euo pipefail
(($# == 2)) || { echo "usage: $0 BUILD FOLDER" >&2; exit 2; }
umask 022
build=$(realpath "$1")
mkdir -p "$2"
folder=$(realpath "$2")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# dpkg-shlibdeps expects the layout of a source package.
root=debian/ingot
mkdir -p $root/DEBIAN
printf 'Source: ingot\n\nPackage: ingot\nArchitecture: any\n' >debian/control
for component in programs libraries headers development manuals; do
  DESTDIR=$work/$root cmake --install "$build" --prefix /usr --strip --component $component >/dev/null
done
find $root/usr -path '*/man/*' -type f -exec gzip -9n {} +

version=$($root/usr/bin/ingot --version | cut -d ' ' -f 2)
architecture=$(dpkg --print-architecture)
echo 'activate-noawait ldconfig' >$root/DEBIAN/triggers
for library in libingot libingot-vision; do
  echo "$library ${version%%.*} ingot (>= $version)"
done >$root/DEBIAN/shlibs

needs() {
  dpkg-shlibdeps --warnings=0 -O -xingot "$@" | sed 's/^shlibs:Depends=//'
}
mapfile -t libraries <<<"$(find $root/usr -name 'libingot*.so.*')"
depends=$(needs $root/usr/bin/* "${libraries[@]}")
recommends=fonts-dejavu-core
# Video is optional, and FFmpeg is large.
video=$root/usr/lib/ingot/ingot-video.so
[[ ! -f $video ]] || recommends+=", $(needs $video)"

cat >$root/DEBIAN/control <<END
Package: ingot
Version: $version
Architecture: $architecture
Maintainer: ${DEB_MAINTAINER:-The Ingot project}
Installed-Size: $(du -sk $root/usr | cut -f 1)
Depends: $depends
Recommends: $recommends
Section: science
Priority: optional
Description: inference compiler and runtime for NVIDIA GPUs and CPUs
 Ingot compiles a trained network into an engine of fused and tuned kernels.
 This package has the commands, the libraries and their headers.
 .
 A GPU needs NVIDIA's driver, and NVRTC to build engines for it. The command
 "ingot doctor" says what is missing.
END
(cd $root && find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)

package=ingot_${version}_$architecture.deb
dpkg-deb --root-owner-group --build $root "$package" >/dev/null
mv "$package" "$folder"
echo "$folder/$package"
