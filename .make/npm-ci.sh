# npm-ci.sh FOLDER... installs the pinned packages of every lock file under them.
. .make/lib.sh

need npm "install Node 24"
find "$@" -name node_modules -prune -o -name package-lock.json -print | while IFS= read -r lock; do
	folder=$(dirname "$lock")
	installed=$folder/node_modules/.installed-lock.json
	cmp -s "$lock" "$installed" && continue
	say "npm ci in $folder"
	(cd "$folder" && npm ci --no-audit --no-fund </dev/null)
	cp "$lock" "$installed"
done
