# release.sh VERSION
#
# "go install" refuses a go.mod with a replace, and a GOWORK=off build of the
# main branch needs one. So a release is a few commits off to the side, which
# drop the replaces and which only the tags lead to. They are made in a clone:
# the checkout gets all of the tags or none, and nothing else in it changes.
. .make/lib.sh

need git "install it"
[ -n "$1" ] || die "say which version, as in: make release VERSION=0.1.0"
version=v$(version_of "$1")
case $version in
*+*) die "Go does not take a + in a module's version; leave that part out" ;;
v0.* | v1.*) ;;
*) die "$version needs ${version%%.*} at the end of every module path; change those first" ;;
esac
[ -z "$(git status --porcelain --untracked-files=no)" ] || die "there are uncommitted changes; commit them first"

tags= refs=
for name in shared fakes $services; do
	tag=$name/$version
	git rev-parse -q --verify "refs/tags/$tag" >/dev/null &&
		die "the tag $tag exists, and Go's checksums make a version final; choose a new VERSION"
	tags="$tags $tag"
	refs="$refs refs/tags/$tag:refs/tags/$tag"
done

# The clone lacks the checkout's own git settings.
author=$(git config user.name) && email=$(git config user.email) ||
	die "git does not know who you are; set user.name and user.email with git config"

checkout=$PWD
scratch
# Not a copy of the files: the maintenance that a commit starts may be changing them.
git clone -q --no-local --no-checkout . "$tmp/clone"
git -C "$tmp/clone" checkout -q --detach "$(git rev-parse HEAD)"
cd "$tmp/clone"
git config user.name "$author"
git config user.email "$email"

# Go fetches our modules from the clone, into a cache of its own so that a
# release that fails leaves no trace of its version. The usual cache serves the
# other modules as a proxy.
cache=$(go env GOMODCACHE)
GOPROXY="file://${cache// /%20}/cache/download,$(go env GOPROXY)"
export GOPROXY GOMODCACHE=$tmp/modules GOPRIVATE=$module GOWORK=off CGO_ENABLED=0
n=${GIT_CONFIG_COUNT:-0}
export "GIT_CONFIG_KEY_$n=url.file://$tmp/clone.insteadOf" "GIT_CONFIG_VALUE_$n=https://$module" GIT_CONFIG_COUNT=$((n + 1))

# publish MODULE... points them at the released shared and fakes, and tags them.
publish() {
	local name library
	for name in "$@"; do
		say "releasing $name $version"
		for library in shared fakes; do
			go -C "$name" mod edit -dropreplace="$module/$library" # tidy keeps one that nothing requires
			if grep -q "$module/$library v" "$name/go.mod"; then
				go -C "$name" mod edit -require="$module/$library@$version"
			fi
		done
		go -C "$name" mod tidy
		go -C "$name" build -trimpath -o /dev/null ./...
	done
	git add -- "$@"
	git diff --cached --quiet || git commit -q -m "Release $* $version"
	for name in "$@"; do git tag -a -m "$name $version" "$name/$version"; done
}

publish shared
publish fakes
publish $services

git -C "$checkout" fetch -q --atomic --no-tags "$tmp/clone" $refs
say "tagged$tags"
say "To publish:  git push --atomic origin$tags"
say "Archives:    make dist VERSION=${version#v}"
