package giturl

import (
	"strings"
	"testing"
)

func TestMatch(t *testing.T) {
	const org, app = "https://host.test/org/", "https://host.test/org/app"
	for _, c := range []struct{ prefixes, repository, want string }{
		{org, app, app},
		{org, " HTTPS://Host.TEST:443/org//app.git/ ", app},
		{org, "git@host.test:org/app.git", app},
		{org, "ssh://git@host.test:2222/org/app", app},
		{org, "http://host.test/org/app", app},
		{org, "https://me:secret@host.test/org/app", app},
		{org, "https://host.test/org/my%20app/.github", "https://host.test/org/my%20app/.github"},
		{app + ".git", app, app},
		{"https://host.test", app, app},
		{"git@host.test:org", app + ".git", "git@host.test:org/app"},
		{"git@host.test:/org", "ssh://root@host.test/org/app", "git@host.test:/org/app"},
		{"http://[::1]:8080/org", "http://[::1]:8080/org/app", "http://[::1]:8080/org/app"},
		{org + ",git@host.test:org", "me@host.test:org/app", "git@host.test:org/app"},
		{org + ",git@host.test:org", app, app},

		{org, "https://host.test/org-b/app", ""},
		{org, "https://host.test/Org/app", ""},
		{org, "https://host.test/", ""},
		{app, app + "2", ""},
		{org, "https://host.test:8443/org/app", ""},
		{org, "https://host.test.other.test/org/app", ""},
		{org, "https://host.test@other.test/org/app", ""},
		{org, `https://other.test\@host.test/org/app`, ""},
		{org, "https://other.test#@host.test/org/app", ""},
		{org, org + "../other/app", ""},
		{org, org + "...git", ""},
		{org, org + "..%20/other", ""},
		{org, org + "..;/other", ""},
		{org, org + "%2e%2e/other", ""},
		{org, org + "%252e%252e/other", ""},
		{org, org + "a%2f..%2f..%2fother", ""},
		{org, org + `a\..\..\x`, ""},
		{org, org + "．．/other", ""},
		{org, org + "app?path=other", ""},
		{org, org + "app\nhost=other", ""},
		{org, org + "--upload-pack=x", ""},
		{org, "git@host.test:org/$(id)", ""},
		{org, "-oProxyCommand=x@host.test:org/app", ""},
		{org, "ext::https://host.test/org/app", ""},
		{org, "file://host.test/org/app", ""},
		{org, "git://host.test/org/app", ""},
		{org, "/org/app", ""},
	} {
		got := ""
		if repository, err := Parse(c.repository); err == nil {
			if matched, ok := Match(Prefixes(strings.Split(c.prefixes, ",")), repository); ok {
				got = matched.String()
			}
		}
		if got != c.want {
			t.Errorf("%q under %q gives %q, want %q", c.repository, c.prefixes, got, c.want)
		}
	}
}

func TestACredentialIsNeverRepeated(t *testing.T) {
	for _, text := range []string{"https://secret@host.test/a", "https://me:secret@host.test/a", "ssh://me:secret@host.test/a", "https://me:secret@host.test:x/a", "me:secret@host.test:a"} {
		if u, err := Parse(text); strings.Contains(u.String(), "secret") || err != nil && strings.Contains(err.Error(), "secret") {
			t.Errorf("%s gives %s, %v", text, u, err)
		}
		if _, err := ParsePrefix(text); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("the prefix %s gives %v", text, err)
		}
	}
}

func TestIs(t *testing.T) {
	for text, want := range map[string]bool{
		"https://h/a": true, "git@h:a": true, "h.test:a/b": true, "file:///a": true,
		"app": false, "app/a.b:c": false, "/src/a@b:c": false, `C:\src`: false, "~/src": false, "": false,
	} {
		if Is(text) != want {
			t.Errorf("Is(%q) is not %t", text, want)
		}
	}
}
