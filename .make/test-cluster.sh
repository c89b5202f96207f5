# Runs the tests that have the build tag "cluster", and none of the others beside them.
# The arguments are the command for go test.
. .make/lib.sh

files=$(grep -rlE --include='*_test.go' --exclude-dir=node_modules '^//go:build .*cluster' $modules)
names=$(sed -nE 's/^func (Test[A-Za-z0-9_]+)\(t .*/\1/p' $files | sort -u | paste -sd'|' -)
packages=$(for file in $files; do echo "./${file%/*}"; done | sort -u)
"$@" -tags cluster -run "^($names)\$" $packages
