# cover.sh PACKAGE... adds up what the tests reach in their own process and in
# those programs, which e2e starts.
. .make/lib.sh

measured=
for name in shared fakes $services; do measured="$measured,$module/$name/..."; done
cover="-covermode=atomic -coverpkg=${measured#,}"

rm -rf coverage
mkdir -p coverage/data
data=$PWD/coverage/data

go build $cover -o .tools/cover/ "$@"
AMBASSY_BIN=$PWD/.tools/cover AMBASSY_COVERDIR=$data \
	go test -count=1 -timeout 30m $cover work -args -test.gocoverdir="$data" |
	sed 's/[[:space:]]*coverage: .*//' # each package's share of the whole says nothing

go tool covdata textfmt -i="$data" -o coverage/profile.txt
go tool cover -html=coverage/profile.txt -o coverage/index.html
# Each line of the profile is "file:span statements count".
sed "1d; s|^$module/||; s|/[^/]*:[^ ]*||" coverage/profile.txt | awk '
	{ all[$1] += $2; total += $2 }
	$3 > 0 { hit[$1] += $2; reached += $2 }
	END {
		for (name in all) if (all[name]) printf "%5.1f%%  %s\n", 100 * hit[name] / all[name], name | "sort -k 2"
		close("sort -k 2")
		printf "%5.1f%%  of all statements; coverage/index.html shows each line\n", 100 * reached / total
	}'
