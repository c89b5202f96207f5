# Fills the module cache with all that "go mod tidy" reads, which is more than a
# build does. The release rehearsal can then run with no network.
. .make/lib.sh

scratch
for name in $modules; do
	# On a copy of go.mod, so that nothing in the checkout changes.
	cp "$name/go.mod" "$name/go.sum" "$tmp/"
	GOWORK=off go -C "$name" mod tidy -modfile="$tmp/go.mod"
done
