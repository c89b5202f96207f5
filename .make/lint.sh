# Runs every check, then lists those that failed.
. .make/lib.sh

need golangci-lint "install version 2.12 or newer"
bash .make/npm-ci.sh e2e/browser

failed=
check() {
	say "lint: $*"
	"$@" || failed="$failed"$'\n'"  $*"
}

# packages MODULE... prints a pattern for each, as ./... does not work at the root.
packages() { printf './%s/... ' "$@"; }

# Its cache holds absolute paths, so one that other checkouts share reports issues in their files.
export GOLANGCI_LINT_CACHE=$PWD/.tools/golangci-lint
check golangci-lint run --allow-serial-runners $(packages $modules)
check go vet -tags adapters,cluster,interop,release work
check npm --prefix e2e/browser run --silent lint

# With the flags of "make dist", so that the two share the build cache.
export CGO_ENABLED=0
for name in $modules; do
	check env GOWORK=off go -C "$name" mod tidy -diff
	check env GOWORK=off go -C "$name" build -trimpath -o /dev/null ./...
done
for platform in $platforms; do
	check env GOOS="${platform%/*}" GOARCH="${platform#*/}" go build -trimpath work
done
check env GOOS=darwin GOARCH=arm64 go vet -trimpath work # the tests must compile there too
check env GOOS=windows GOARCH=amd64 go build -trimpath $(packages shared revisor mcpbridge wiretap)

[ -z "$failed" ] || die "lint: these failed:$failed"
