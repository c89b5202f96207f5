# Starts both bridges from bin/, and stops both when one ends or at Ctrl-C.
. .make/lib.sh

bin/acpbridge config >/dev/null # bad settings are told before anything is fetched
bin/mcpbridge config >/dev/null
bin/acpbridge install-adapter || say "looking for an adapter on PATH instead"

scratch
pids= stopping=
# Only noted for now: a bridge that is about to start would miss a signal passed on from here.
trap 'stopping=yes' INT TERM HUP

# Each bridge gets a process group of its own (set -m). In ours it would have
# both the terminal's Ctrl-C and our SIGTERM, and take the second as an order to stop at once.
start() {
	: >"$tmp/$1"
	set -m
	"bin/$1" </dev/null 2> >(exec tee "$tmp/$1" >&2) &
	set +m
	pids="$pids $!"
}

running() {
	local pid
	for pid in $pids; do kill -0 "$pid" 2>/dev/null || return 1; done
}

# listening SERVICE waits for it, and sets $port to the one that it bound.
listening() {
	while running && [ -z "$stopping" ]; do
		port=$(sed -n "s|^$1 listening on .*:\([0-9]*\)/.*|\1|p" "$tmp/$1") || true
		if [ -n "$port" ] && [ -z "$stopping" ]; then return 0; fi
		sleep 0.1 || true
	done
	return 1
}

if start acpbridge && listening acpbridge && PORT=$port start mcpbridge && listening mcpbridge; then
	say
	MCP_PORT=$port bin/mcpbridge connect claude || true
	say
	say "For another client:  bin/mcpbridge connect codex|cursor|vscode"
	say "From another shell:  bin/mcpbridge ask \"Say hello\""
	say "Both bridges are running. Ctrl-C stops them."
fi
while running && [ -z "$stopping" ]; do sleep 1 || true; done

stop() { kill -TERM $pids 2>/dev/null || true; }
trap stop INT TERM HUP # the next one cuts their shutdown short
stop

status=0
for pid in $pids; do
	# A second Ctrl-C ends a wait early, so wait only for one that is gone.
	while kill -0 "$pid" 2>/dev/null; do sleep 0.1 || true; done
	wait "$pid" || status=$?
done
exit $status
