# Sourced by the other scripts, which make runs from the checkout's root.
set -euo pipefail

module=github.com/ambassy/ambassy
services="revisor acpbridge mcpbridge wiretap"
modules="shared fakes $services e2e"
manual=share/doc/ambassy
platforms="linux/amd64 linux/arm64 darwin/amd64 darwin/arm64"

say() { printf '%s\n' "$*" >&2; }
die() { say "$*"; exit 1; }

# need TOOL ADVICE
need() { command -v "$1" >/dev/null || die "$1 is not on PATH; $2"; }

# expand_home PATH is for zsh and sh, which leave PREFIX=~/x unexpanded.
expand_home() {
	case $1 in
	"~" | "~/"*) printf '%s\n' "$HOME${1#"~"}" ;;
	*) printf '%s\n' "$1" ;;
	esac
}

# scratch makes the folder $tmp, which goes when the script ends.
scratch() {
	tmp=$(mktemp -d "${TMPDIR:-/tmp}/ambassy.XXXXXX")
	trap 'chmod -R u+w "$tmp"; rm -rf "$tmp"' EXIT # Go's module cache is read-only
}

# version_of VERSION prints it without a leading v. Given "", it prints the
# release that is checked out, or else a development version naming the commit.
version_of() {
	local version=$1 commit
	if [ -z "$version" ]; then
		version=$(git describe --tags --exact-match --match 'acpbridge/v*' 2>/dev/null) || version=
		version=${version#acpbridge/}
	fi
	if [ -z "$version" ]; then
		commit=$(git rev-parse --short HEAD 2>/dev/null) || commit=
		version=0.0.0-dev${commit:++$commit}
	fi
	local number='(0|[1-9][0-9]*)'
	local semver="^v?$number\\.$number\\.$number(-[0-9A-Za-z.-]+)?(\\+[0-9A-Za-z.-]+)?\$"
	[[ $version =~ $semver ]] || die "VERSION must look like 1.2.3 or 1.2.3-rc.1, not \"$version\""
	printf '%s\n' "${version#v}"
}

# build VERSION FOLDER PACKAGE... builds static programs that know their version.
build() {
	local version=$1 folder=$2
	shift 2
	CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X $module/shared/service.version=$version" -o "$folder/" "$@"
}

build_services() {
	local name packages=
	for name in $services; do packages="$packages ./$name"; done
	build "$1" "$2" $packages
}

# completion_file SHELL SERVICE prints where, under a prefix, that shell looks.
completion_file() {
	case $1 in
	bash) echo "share/bash-completion/completions/$2" ;;
	zsh) echo "share/zsh/site-functions/_$2" ;;
	fish) echo "share/fish/vendor_completions.d/$2.fish" ;;
	esac
}

# write_completions BIN PREFIX has the programs in BIN write theirs under PREFIX.
write_completions() {
	local name shell file
	for name in $services; do
		for shell in bash zsh fish; do
			file=$2/$(completion_file $shell "$name")
			mkdir -p "$(dirname "$file")"
			"$1/$name" completion $shell >"$file"
		done
	done
}

# write_manual PREFIX puts the manual there, in place of an earlier one. The
# source does not go with it, so a link to the source becomes text that names the path.
write_manual() {
	local folder=$1/$manual page
	rm -rf "$folder"
	mkdir -p "$folder"
	cp -R README.md CHANGELOG.md .env.example docs "$folder/"
	local source_link='\[([^]]*)\]\((\.\./)*(('${modules// /|}')(/[^)#]*)?)(#[^)]*)?\)'
	for page in README.md CHANGELOG.md docs/*/*.md; do
		sed -E "s,$source_link,\\1 (\`\\3\` in the source),g" "$page" >"$folder/$page"
	done
	chmod -R u=rwX,go=rX "$folder"
}
