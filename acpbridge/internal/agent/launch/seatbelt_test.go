package launch

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

func TestSeatbeltAllowsWhatTheLayoutShows(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	top, err := filepath.EvalSymlinks(t.TempDir())
	must(err)
	at := func(name string) string { return filepath.Join(top, name) }
	for _, name := range []string{"home", "state/work/secret", "tool", "login"} {
		must(os.MkdirAll(at(name), 0o700))
	}
	l, err := New(Config{Environ: []string{"HOME=" + at("home")}, StateDir: at("state"), Hide: []string{at("state/work/secret")}}, []string{"/bin/sh"})
	must(err)
	l.seatbelt = true
	s := &Sandbox{launcher: l, env: l.env.allowed(nil), workDir: at("state/work"), dir: at("state/work")}
	s.private, err = makePrivate(at("state/private"))
	must(err)
	s.setup.Reads, s.setup.Logins = []string{at("tool")}, map[string]string{"login": at("login")}
	must(s.chooseAddress(t.Context()))
	defer s.Close()
	must(s.confine(t.Context(), domain.Spec{Source: domain.Source{Kind: domain.Scratch}}, l.cfg.Hidden()))
	argv, err := s.useSeatbelt()
	must(err)

	for name, want := range map[string]string{
		"state/work": "(allow file-read* file-write* ", "login": "(allow file-read* file-write* ",
		"tool": "(allow file-read* ", "state/work/secret": "(deny file-read* file-write* ",
	} {
		parameter := "none"
		if i := slices.IndexFunc(argv, func(word string) bool { return strings.HasSuffix(word, "="+at(name)) }); i > 0 {
			parameter, _, _ = strings.Cut(argv[i], "=")
		}
		if !strings.Contains(argv[2], want+`(subpath (param "`+parameter+`")))`) {
			t.Errorf("%s, which is %s, lacks %s", name, parameter, want)
		}
	}
	if port := strings.TrimPrefix(s.listener.Addr().String(), "127.0.0.1"); !strings.Contains(argv[2], `"localhost`+port+`"`) {
		t.Errorf("the port %s is not allowed", port)
	}
	if s.env["TMPDIR"] != at("state/private/tmp") {
		t.Errorf("TMPDIR is %s", s.env["TMPDIR"])
	}
}
