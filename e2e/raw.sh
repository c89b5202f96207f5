#!/bin/sh
# Walks the two-turn A2A cycle with nothing but sh and curl, and prints the wire:
# ">" is what it sends and "<" what it gets. Exits with 1 at the first miss.
#
#   AGENT_URL=http://127.0.0.1:41241 e2e/raw.sh
#
# It sends A2A_TOKEN, or else finds the token that acpbridge made under STATE_DIR.
#
# It matches text in place of parsing JSON, so it expects the compact JSON that
# revisor and acpbridge write.
set -eu

base=${AGENT_URL:-http://127.0.0.1:41241}
while [ "${base%/}" != "$base" ]; do base=${base%/}; done
exec 3>&1

fail() {
	printf 'FAILED: %s\n' "$1" >&2
	exit 1
}

# find_token takes the token that acpbridge made only for a port that acpbridge,
# or a wiretap before it, has announced: see shared/localtoken.
find_token() {
	state_dir=${STATE_DIR:-${XDG_STATE_HOME:-${HOME:-}/.local/state}/ambassy}
	address=${base#*://}
	address=${address%%/*}
	first=
	for _ in 1 2 3 4; do
		host=${address%:*} port=${address##*:}
		case $port in '' | *[!0-9]*) return ;; esac
		case $host in
		localhost | 127.0.0.1) host=127.0.0.1 first=${first:-127.0.0.1:$port} ;;
		'[::1]') host=::1 first=${first:-[::1]:$port} ;;
		*) return ;;
		esac
		read -r pid address <"$state_dir/listeners/$host-$port" && kill -0 "$pid" || return
		[ -n "$address" ] && continue
		read -r token <"$state_dir/a2a-token" && direct=$first
		return
	done
}

token=${A2A_TOKEN:-} direct=
case $token in
'') find_token 2>/dev/null || true ;;
none) token= ;;
esac

# fetch PATH [CURL ARGUMENT...] gives the response, and shows each line as it comes.
# The token goes in on standard input, where other users' ps cannot see it.
fetch() {
	path=$1
	shift
	[ -z "$direct" ] || set -- --noproxy '*' --connect-to "::$direct" "$@"
	printf '%s' "${token:+Authorization: Bearer $token}" |
		curl -q --silent --show-error --no-buffer --globoff --max-time 300 --header @- "$@" --url "$base$path" |
		while IFS= read -r line || [ -n "$line" ]; do
			case $line in '' | id:* | :*) continue ;; esac
			printf '< %s\n' "$line" >&3
			printf '%s\n' "$line"
		done
}

# call VERSION METHOD PARAMS makes one JSON-RPC call.
call() {
	body="{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"$2\",\"params\":$3}"
	printf '> A2A-Version: %s\n> %s\n' "$1" "$body" >&3
	fetch / --header 'Content-Type: application/json' --header "A2A-Version: $1" --data "$body"
}

# expect COMPLAINT TEXT PIECE... requires that the pieces stand in the text, in this order.
expect() {
	complaint=$1 rest=$2
	shift 2
	for piece; do
		case $rest in
		*"$piece"*) rest=${rest#*"$piece"} ;;
		*) fail "$complaint" ;;
		esac
	done
}

state() { printf '"state":"TASK_STATE_%s"' "$1"; }

command -v curl >/dev/null || fail 'curl is not on PATH'

printf '\n# The card\n'
card=$(fetch /.well-known/agent-card.json)
expect "no card at $base; is the agent running there?" "$card" '"supportedInterfaces"'

printf '\n# Turn 1: a message with no content parks the task\n'
# An id that was used before would give its old task. sh has no random numbers, so a request's port and time stand in.
run=raw-$$-$(fetch /.well-known/agent-card.json --output /dev/null --write-out '%{local_port}-%{time_total}' 3>/dev/null)
first="\"messageId\":\"$run-1\""
events=$(call 1.0 SendStreamingMessage "{\"message\":{$first,\"role\":\"ROLE_USER\",\"parts\":[{\"text\":\" \"}]}}")
expect 'turn 1 got no result; if the agent has a token, set A2A_TOKEN' "$events" '"result"'
expect 'turn 1 did not go SUBMITTED INPUT_REQUIRED' "$events" '"task":' "$(state SUBMITTED)" "$(state INPUT_REQUIRED)"
task=${events#*\"taskId\":\"}
task=${task%%\"*}

printf '\n# Turn 2: a reply with the same task id finishes it\n'
second="\"messageId\":\"$run-2\""
text='Bridges carry words. Answer with one short sentence about bridges, and use no tools.'
events=$(call 1.0 SendStreamingMessage "{\"message\":{$second,\"taskId\":\"$task\",\"role\":\"ROLE_USER\",\"parts\":[{\"text\":\"$text\"}]}}")
expect 'turn 2 did not go WORKING artifact COMPLETED' "$events" "$(state WORKING)" '"artifactUpdate":' "$(state COMPLETED)"

printf '\n# The stored task has the artifact and both turns\n'
stored=$(call 1.0 GetTask "{\"id\":\"$task\"}")
expect 'the stored task is not COMPLETED' "$stored" "$(state COMPLETED)"
artifacts=${stored#*\"artifacts\":}
expect 'the stored task has no artifact with text' "${artifacts%%\"history\":*}" '"artifactId":' '"text":'
expect 'the stored history lacks a turn' "$stored" '"history":' "$first" "$second"

printf '\n# An unknown protocol version is refused\n'
refusal=$(call 9.9 GetTask "{\"id\":\"$task\"}")
expect 'version 9.9 did not get the error -32009' "$refusal" '"code":-32009'

printf '\nPASSED\n'
