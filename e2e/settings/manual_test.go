package settings_test

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ambassy/ambassy/e2e/internal/harness"
)

// noStateDir lets STATE_DIR fall to its default, under the fixture's home.
var noStateDir = env{"STATE_DIR": ""}

// documented gives the default of each setting that the settings page lists
// under a heading for the service, or "" for one that it calls unset.
func documented(t *testing.T, service string) map[string]string {
	t.Helper()
	row := regexp.MustCompile("(?m)^\\| `([A-Z0-9_]+)` \\| (?:`([^`]+)`|unset) \\| .+ \\|$")
	defaults := map[string]string{}
	for section := range strings.SplitSeq(read(t, harness.Root(t), settingsPage), "\n## ") {
		heading, _, _ := strings.Cut(section, "\n")
		if heading == "All services" || strings.Contains(heading, service) {
			for _, columns := range row.FindAllStringSubmatch(section, -1) {
				defaults[columns[1]] = columns[2]
			}
		}
	}
	return defaults
}

// Setting everything to its documented default must change nothing.
func TestManualListsEverySettingWithItsDefault(t *testing.T) {
	forEachService(t, func(t *testing.T, s service, r *harness.Fixture) {
		defaults, manual := inEffect(t, r, s.name, noStateDir), documented(t, s.name)
		if diff := cmp.Diff(slices.Sorted(maps.Keys(defaults)), slices.Sorted(maps.Keys(manual))); diff != "" {
			t.Fatalf("settings (-schema +docs/reference/settings.md):\n%s", diff)
		}

		spelledOut := env{}
		for name, text := range manual {
			if text == "" && defaults[name] != "(unset)" {
				t.Errorf("%s is documented as unset, but is %s", name, defaults[name])
			}
			spelledOut[name] = os.Expand(text, func(name string) string {
				if name == "XDG_STATE_HOME" {
					return filepath.Join(r.Home, ".local/state")
				}
				return defaults[name]
			})
		}
		if diff := cmp.Diff(defaults, inEffect(t, r, s.name, spelledOut)); diff != "" {
			t.Errorf("defaults (-schema +docs/reference/settings.md):\n%s", diff)
		}
	})
}

func TestExampleFileListsEverySettingWithItsDefault(t *testing.T) {
	r := harness.New(t)
	example := read(t, harness.Root(t), ".env.example")
	commented := regexp.MustCompile(`(?m)^#([A-Z0-9_]+)=`)
	file := write(t, filepath.Join(r.Dir, "uncommented"), commented.ReplaceAllString(example, "$1="))

	var listed, known []string
	for _, line := range commented.FindAllStringSubmatch(example, -1) {
		listed = append(listed, line[1])
	}
	for _, s := range services {
		defaults := inEffect(t, r, s.name, noStateDir)
		known = slices.AppendSeq(known, maps.Keys(defaults))
		if diff := cmp.Diff(defaults, inEffect(t, r, s.name, noStateDir, "--env-file", file)); diff != "" {
			t.Errorf("defaults of %s (-schema +.env.example):\n%s", s.name, diff)
		}
	}
	slices.Sort(listed)
	slices.Sort(known)
	if diff := cmp.Diff(slices.Compact(known), listed); diff != "" {
		t.Errorf("settings (-schemas +.env.example):\n%s", diff)
	}
}

func TestEverySettingDescribesItself(t *testing.T) {
	forEachService(t, func(t *testing.T, s service, r *harness.Fixture) {
		described := r.Run(s.name, nil, "config", "--describe").Stdout
		for name := range inEffect(t, r, s.name, nil) {
			if !regexp.MustCompile(`(?m)^` + name + ` .*\n +# \S`).MatchString(described) {
				t.Errorf("%s has no desc tag", name)
			}
		}
	})
}

func TestWordsIgnoreCaseAndTimesTakeDays(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"ACP_ALLOW_EXECUTE", "True", "true"},
		{"ACP_RETENTION_MS", "7d", "168h"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := inEffect(t, harness.New(t), "acpbridge", env{c.name: c.text})[c.name]; got != c.want {
				t.Errorf("%s is read as %s, want %s", c.text, got, c.want)
			}
		})
	}
}
