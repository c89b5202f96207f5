# Fills the module cache with all that a release of the last commit reads, which
# is more than a build does. The rehearsal can then run with no network.
. .make/lib.sh

scratch
git archive HEAD | tar -C "$tmp" -xf -
cd "$tmp"
for name in shared fakes $services; do GOWORK=off go -C "$name" mod tidy; done
go list -deps work >/dev/null # the workspace has a module graph of its own
