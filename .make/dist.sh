# dist.sh VERSION
. .make/lib.sh

need go "install Go 1.26 or newer"
version=$(version_of "$1")
scratch

# Whoever unpacks as root must not get files that belong to the builder's user id.
case $(tar --version) in
*GNU*) owner="--owner=0 --group=0 --numeric-owner" ;;
*) owner="--uid 0 --gid 0 --numeric-owner" ;;
esac
checksum="shasum -a 256"
if command -v sha256sum >/dev/null; then checksum=sha256sum; fi

build_services "$version" "$tmp/host"
mkdir "$tmp/dist"
for platform in $platforms; do
	name=ambassy_${version}_${platform%/*}_${platform#*/}
	say "building $name"
	GOOS=${platform%/*} GOARCH=${platform#*/} build_services "$version" "$tmp/$name/bin"
	write_completions "$tmp/host" "$tmp/$name"
	write_manual "$tmp/$name"
	COPYFILE_DISABLE=1 tar -C "$tmp" $owner -czf "$tmp/dist/$name.tar.gz" "$name"
done
(cd "$tmp/dist" && $checksum *.tar.gz >SHA256SUMS)

rm -rf dist
mv "$tmp/dist" dist
ls dist/*
