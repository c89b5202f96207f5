# install.sh install|uninstall DESTDIR PREFIX [VERSION]
. .make/lib.sh

[ -n "$3" ] || die "PREFIX is empty; give a folder, as in: make $1 PREFIX=/usr/local"
prefix=$(expand_home "$3")
root=$2$prefix

if [ "$1" = uninstall ]; then
	for name in $services; do
		rm -f "$root/bin/$name"
		for shell in bash zsh fish; do rm -f "$root/$(completion_file $shell "$name")"; done
	done
	rm -rf "${root:?}/$manual"
	say "removed $services from $root/bin, and the manual; settings, state and service units stay"
	exit
fi

need go "install Go 1.26 or newer"
mkdir -p "$root/bin" 2>/dev/null && [ -w "$root/bin" ] ||
	die "cannot write to $root/bin; choose another PREFIX, as in: make install PREFIX=\$HOME/.local"

version=$(version_of "$4")
scratch
build_services "$version" "$tmp"
for name in $services; do
	# A rename, so that a running service never meets half a program.
	install -m 0755 "$tmp/$name" "$root/bin/.$name.new"
	mv -f "$root/bin/.$name.new" "$root/bin/$name"
done
write_completions "$tmp" "$root"
write_manual "$root"

say "installed $services $version in $root/bin, and the manual in $root/$manual"
case :$PATH: in
*":$prefix/bin:"*) ;;
*) say "that folder is not on your PATH; add it with: export PATH=\"$prefix/bin:\$PATH\"" ;;
esac
