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
go tool covdata percent -i="$data" | sed "s|$module/||g"
go tool cover -func=coverage/profile.txt | awk 'END { print "total: " $NF "; line by line in coverage/index.html" }'
