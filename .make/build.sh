# build.sh VERSION FOLDER PACKAGE...
. .make/lib.sh

need go "install Go 1.26 or newer"
version=$(version_of "$1")
shift
say "building $version into $1/"
build "$version" "$@"
