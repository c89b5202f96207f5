# setup.sh DESTDIR PREFIX REPOS YES runs the installed programs, which need not be on PATH.
. .make/lib.sh

[ -z "$1" ] || die "a set-up is for programs that stay where they are; run it without DESTDIR"
bin=$(expand_home "$2")/bin
case $4 in
"" | 0 | no | false) yes= ;;
*) yes=--yes ;;
esac

# 1 means that the doctor found a fault, and the other agents may work. 2 means that nothing was set up.
status=0
"$bin/acpbridge" setup ${3:+--repos "$3"} $yes || status=$?
[ $status -le 1 ] || exit $status
"$bin/mcpbridge" connect --install $yes
[ $status = 0 ] || exit $status

command -v mcpbridge >/dev/null || say "To run the programs by name: export PATH=\"$bin:\$PATH\""
say "Ready. In a repository, try: mcpbridge ask --here --read-only \"What does this project do?\""
