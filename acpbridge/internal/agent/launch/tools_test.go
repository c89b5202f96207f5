package launch_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

func (w *world) link(name, target string) {
	w.Helper()
	w.must(os.MkdirAll(filepath.Dir(w.at(name)), 0o700))
	w.must(os.Symlink(target, w.at(name)))
}

// setPath puts folders of the world before the system's.
func (w *world) setPath(folders string) {
	var dirs []string
	for folder := range strings.FieldsSeq(folders) {
		dirs = append(dirs, w.at(folder))
	}
	w.Environ = append(w.Environ, "PATH="+strings.Join(dirs, ":")+":/usr/bin:/bin")
}

func TestPathLeadsToToolChainsAndToNothingBesideThem(t *testing.T) {
	w := confinedWorld(t, "custom")
	w.setPath(`home home/bin home/.local/bin home/.cargo/bin home/.asdf/shims home/.local/share/mise/shims home/.pyenv/shims
		home/.nvm/versions/node/v1/bin run/fnm/bin home/sdk/go/bin brew/bin home/conda/bin home/src/app/bin home/src/scripts`)
	scripts := map[string]bool{}
	for names, seen := range map[string]bool{
		`bin/tool .local/bin/uv .local/lib/python3.1/site.py .local/share/uv/python/3/lib .cargo/bin/rustup .rustup/toolchains/a/lib
		.rustup/settings.toml .asdf/shims/a .asdf/installs/a/1 .asdf/plugins/a/bin .tool-versions .local/share/mise/shims/a
		.local/share/mise/installs/a .pyenv/shims/a .pyenv/versions/3/lib .pyenv/libexec/pyenv .nvm/versions/node/v1/bin/node
		.nvm/versions/node/v1/lib/node_modules/npm fnm/v1/bin/node fnm/v1/lib/node_modules/npm sdk/go/bin/go sdk/go/src/runtime/proc.go
		conda/bin/a conda/lib/a pipx/a/bin/a pipx/a/pyvenv.cfg pipx/a/lib/python3.1/a python/bin/python python/lib/python3.1/os.py
		src/app/bin/run src/scripts/run src/linked/run`: true,
		`notes .ssh/id .local/share/keyrings/a .cargo/credentials.toml .nvm/versions/node/v1/etc/npmrc conda/.condarc conda/conda-meta/history
		pipx/a/pip.conf src/app/.env src/app/lib/code src/scripts/data/file src/linked/.env .config/mise/config.toml`: false,
	} {
		for name := range strings.FieldsSeq(names) {
			w.put("home/"+name, "")
			scripts["cat "+w.at("home/"+name)] = seen
		}
	}
	for name, seen := range map[string]bool{"brew/bin/a": true, "brew/Cellar/a": true, "brew/etc/my.cnf": false, "brew/var/db": false} {
		w.put(name, "")
		scripts["cat "+w.at(name)] = seen
	}
	w.must(os.WriteFile(w.at("home/src/scripts/.env"), nil, 0o600))
	w.link("run/fnm", w.at("home/fnm/v1"))
	w.link("home/.local/bin/a", "../../pipx/a/bin/a")
	w.link("home/pipx/a/bin/python", w.at("home/python/bin/python"))
	w.link("home/bin/linked", "../src/linked/run")
	w.link("home/bin/keys", "../.ssh")
	w.put("home/.config/mise/config.toml", "[tools]\nnode = '22'\n[env]\nTOKEN = 'secret'\n")
	scripts["cat "+w.at("run/fnm/bin/node")+" ~/.rustup/settings.toml ~/.tool-versions ~/.local/share/mise/installs/a"] = true
	scripts[`grep node "$MISE_GLOBAL_CONFIG_FILE" && ! grep secret "$MISE_GLOBAL_CONFIG_FILE"`] = true
	scripts["cat "+w.at("home/src/scripts/.env")] = false
	scripts["touch ~/.cargo/bin/new"] = false
	w.try(w.scratch(), w.at("state/work"), scripts)
}

func TestALinkThatAnAgentLeftOnPathShowsNothing(t *testing.T) {
	w := confinedWorld(t, "custom")
	w.setPath("repo/bin repo/tools")
	w.put("home/other/bin/run", "")
	w.link("repo/bin/planted", w.at("home/other/bin/run"))
	w.link("repo/tools", w.at("home/other/bin"))
	read := "cat " + w.at("home/other/bin/run")
	w.try(w.sandbox(domain.Shared, w.at("repo"), "state/p1"), w.at("repo"), map[string]bool{read: false})
	w.try(w.scratch(), w.at("state/work"), map[string]bool{read: true})
}

func TestOnlyTheOperatorsNameComesInOfTheirSettings(t *testing.T) {
	w := confinedWorld(t, "custom")
	w.put("home/.gitconfig", "[user]\nname = An \\\"Operator\\\"\n[include]\npath = more\n[http]\nextraHeader = secret\n")
	w.put("home/more", "[user]\nemail = operator@example.com\n")
	w.try(w.scratch(), w.at("state/work"), map[string]bool{
		`git var GIT_AUTHOR_IDENT | grep 'An "Operator.* <operator@example.com>'`: true,
		"git config --list | grep secret":                                         false,
		"git config --global a.b c && test -s ~/.gitconfig":                       true,
		`test "$(getent passwd "$(id -u)" | cut -d: -f6)" = "$HOME"`:              true,
		"test -e /etc/shadow || test -e /etc/profile || test -e /run/lock":        false,
	})
}
