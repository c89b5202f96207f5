package seatbelt

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestTheDeeperRuleComesLater(t *testing.T) {
	argv := Policy{Port: 4000, Rules: []Rule{{"/w/.git/config", Read}, {"/w/.env", None}, {"/w", Write}}}.Wrapper()
	want := []string{"/usr/bin/sandbox-exec", "-p", base + `(allow file-read* file-write* (subpath (param "P0")))
(deny file-write-unlink (literal (param "P0")))
(allow network-bind network-inbound (local unix-socket (subpath (param "P0"))))
(allow network-outbound (remote unix-socket (subpath (param "P0"))))
(deny file-read* file-write* (subpath (param "P1")))
(deny network-outbound (remote unix-socket (subpath (param "P1"))))
(allow file-read* (subpath (param "P2")))
(deny file-write* (subpath (param "P2")))
(deny network-outbound (remote unix-socket (subpath (param "P2"))))
(allow file-read-metadata (vnode-type DIRECTORY) (vnode-type SYMLINK))
(allow network-outbound (remote tcp "localhost:4000"))
`, "-D", "P0=/w", "-D", "P1=/w/.env", "-D", "P2=/w/.git/config", "--"}
	if diff := cmp.Diff(want, argv); diff != "" {
		t.Error(diff)
	}
}

func TestNoPathChangesTheProfile(t *testing.T) {
	const odd = "/w/\"))\n(allow default) ; \\ PATH=%s"
	plain, got := Policy{Rules: []Rule{{"/w", Write}}}.Wrapper(), Policy{Rules: []Rule{{odd, Write}}}.Wrapper()
	if got[2] != plain[2] || !slices.Contains(got, "P0="+odd) {
		t.Errorf("got %q", got)
	}
}

func TestOnlyAnOpenNetworkHasWaysOut(t *testing.T) {
	for _, open := range []bool{false, true} {
		profile := Policy{OpenNetwork: open}.Wrapper()[2]
		if !strings.HasPrefix(profile, "(version 1)\n(deny default)\n") || strings.Count(profile, "(") != strings.Count(profile, ")") {
			t.Errorf("malformed:\n%s", profile)
		}
		for _, way := range []string{`"*:*"`, "mDNSResponder", "trustd"} {
			if strings.Contains(profile, way) != open {
				t.Errorf("open is %v, and so must be whether the profile has %s", open, way)
			}
		}
		for _, never := range []string{"SecurityServer", "securityd", "launchservices", "appleevent", "(allow sysctl-read)", `"/System"`, `"/Users`} {
			if strings.Contains(profile, never) {
				t.Errorf("the profile has %s", never)
			}
		}
	}
}
