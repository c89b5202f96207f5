package config_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ambassy/ambassy/shared/config"
)

type schema struct {
	config.Common
	Port   config.Port   `envconfig:"PORT" default:"41241"`
	Peer   config.URL    `envconfig:"PEER_URL" default:"http://127.0.0.1:$PORT/"`
	Token  config.Secret `envconfig:"TOKEN"`
	Tokens config.List   `envconfig:"TOKENS" secret:"true"`
	Hide   config.Paths  `envconfig:"HIDE"`
}

// writeFile returns the path of a new env file.
func writeFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), ".env")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func load(t *testing.T, env *config.Env) (schema, map[string]config.Setting) {
	t.Helper()
	var cfg schema
	settings, err := env.Load(&cfg)
	if err != nil {
		t.Fatal(err)
	}
	byName := map[string]config.Setting{}
	for _, s := range settings {
		byName[s.Name] = s
	}
	return cfg, byName
}

func faultsOf(t *testing.T, env *config.Env, schema any) *config.Error {
	t.Helper()
	_, err := env.Load(schema)
	faults, ok := errors.AsType[*config.Error](err)
	if !ok {
		t.Fatalf("Load gave %v, want faults", err)
	}
	return faults
}

func settingsOf(err *config.Error) []string {
	var names []string
	for _, f := range err.Faults {
		names = append(names, f.Setting)
	}
	return names
}

// envconfig by itself lets a blank value beat the default.
func TestEnvironmentBeatsFileBeatsDefaultAndBlankIsUnset(t *testing.T) {
	for _, c := range []struct {
		environment, file, want string
		origin                  config.Origin
	}{
		{"PORT=1", "PORT=2", "1", config.FromEnvironment},
		{"", "PORT=2", "2", config.FromFile},
		{"PORT=", "PORT=2", "2", config.FromFile},
		{"PORT= \t", "PORT=", "41241", config.FromDefault},
		{"", `PORT=" "`, "41241", config.FromDefault},
	} {
		cfg, settings := load(t, config.ReadEnv([]string{c.environment}, writeFile(t, c.file)))
		if got := settings["PORT"]; got.Value != c.want || got.Origin != c.origin || fmt.Sprint(cfg.Port) != c.want {
			t.Errorf("environment %q, file %q: got %d, %+v", c.environment, c.file, cfg.Port, got)
		}
	}
}

func TestDefaultsFollowTheSettingsTheyName(t *testing.T) {
	for _, c := range []struct {
		environ []string
		logDir  string
	}{
		{[]string{"HOME=/home/a b"}, "/home/a b/.local/state/ambassy/logs"},
		{[]string{"HOME=/h", "XDG_STATE_HOME=/x"}, "/x/ambassy/logs"},
		{[]string{"HOME=/h", "XDG_STATE_HOME=relative"}, "/h/.local/state/ambassy/logs"},
		{[]string{"HOME=/h", "STATE_DIR=~/$s"}, "/h/$s/logs"},
	} {
		cfg, _ := load(t, config.NewEnv(append(c.environ, "PORT=080")...))
		if string(cfg.LogDir) != c.logDir || cfg.Peer != "http://127.0.0.1:80/" {
			t.Errorf("%q: LOG_DIR %s, PEER_URL %s", c.environ, cfg.LogDir, cfg.Peer)
		}
	}
}

// A supervisor starts the service somewhere else than the operator did.
func TestRelativePathStartsFromWhereItWasWritten(t *testing.T) {
	file := writeFile(t, "STATE_DIR=state\nHIDE=~, ~/.ssh, ${STATE_DIR}/x, $HOME/y/, /z/../w")
	t.Chdir(t.TempDir())
	cwd, _ := os.Getwd()

	cfg, _ := load(t, config.ReadEnv([]string{"HOME=/h", "LOG_DIR=logs"}, file))
	state := filepath.Join(filepath.Dir(file), "state")
	got := append([]string{string(cfg.StateDir), string(cfg.LogDir)}, cfg.Hide...)
	if diff := cmp.Diff([]string{state, cwd + "/logs", "/h", "/h/.ssh", state + "/x", "/h/y", "/w"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestPathsThatCannotBeResolvedAreRefused(t *testing.T) {
	err := faultsOf(t, config.NewEnv("HOME=/h", "STATE_DIR=~other/x", "LOG_DIR=$UNSET/x", "HIDE=~other,/a"), new(schema))
	if diff := cmp.Diff([]string{"STATE_DIR", "LOG_DIR", "HIDE"}, settingsOf(err)); diff != "" {
		t.Error(diff)
	}
}

func TestEveryFaultIsReportedWithItsLine(t *testing.T) {
	file := writeFile(t, "# ports\nPORT=1.5\nnonsense\nLOG_LEVEL=loud\n")
	err := faultsOf(t, config.ReadEnv([]string{"LOG_MAX_FILES=0", "HIDE=$NOWHERE/x"}, file), new(schema))

	want := `5 settings need mending:
  a line of the env file is not NAME=value; mend it, or put # before it [FILE:3]
  LOG_MAX_FILES must be a whole number from 1 to 1000000 (got "0")
  LOG_LEVEL must be one of debug, info, warn, error (got "loud") [FILE:4]
  PORT must be a whole number from 0 to 65535 (got "1.5") [FILE:2]
  HIDE starts with $NOWHERE, which is not set (got "$NOWHERE/x")`
	if diff := cmp.Diff(want, strings.ReplaceAll(err.Error(), file, "FILE")); diff != "" {
		t.Error(diff)
	}
}

func TestSecretsAreNeverShown(t *testing.T) {
	for _, text := range []string{
		"TOKEN=hunter2 x", "TOKEN='hunter2", "TOKEN hunter2", "hunter2", "TOKEN: hunter2==",
		"PEER_URL=http://me:hunter2@host/", "PEER_URL=host/?key=hunter2", `PORT={"token":"hunter2"}`,
		"bad line\nTOKEN=hunter2",
	} {
		if err := faultsOf(t, config.ReadEnv(nil, writeFile(t, text)), new(schema)); strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: %v", text, err)
		}
	}

	cfg, settings := load(t, config.NewEnv("TOKEN=hunter2", "TOKENS=hunter2", "HIDE=/x"))
	if shown := fmt.Sprintf("%v %v %#v %q", settings, cfg.Token, cfg.Token, cfg.Token); strings.Contains(shown, "hunter2") {
		t.Errorf("shown: %s", shown)
	}
	if string(cfg.Token) != "hunter2" {
		t.Errorf("the token itself is %q", string(cfg.Token))
	}
}

type Listener struct {
	Port config.Port `envconfig:"PORT" default:"1"`
}

func (d *Listener) Check() error {
	if d.Port == 1 {
		return errors.Join(config.Faultf("PORT", "is too low"), errors.New("nothing can listen"))
	}
	return nil
}

type Naming struct {
	Name string `envconfig:"NAME"`
}

func (w *Naming) Check() error {
	w.Name = "derived"
	return config.Faultf("NAME", "is odd")
}

func TestChecksOfEmbeddedStructsRunAndAreReportedOnce(t *testing.T) {
	// Check is promoted here, and so reached twice.
	one := faultsOf(t, config.NewEnv(), new(struct{ Listener }))
	if diff := cmp.Diff([]string{"PORT", ""}, settingsOf(one)); diff != "" {
		t.Error(diff)
	}

	// Here it is ambiguous, so the outer struct has none.
	var both struct {
		Listener
		Naming
	}
	env := config.NewEnv("PORT=x")
	two := faultsOf(t, env, &both)
	if diff := cmp.Diff([]string{"PORT", "", "NAME"}, settingsOf(two)); diff != "" {
		t.Error(diff)
	}
	if !strings.Contains(two.Faults[0].Problem, "whole number") {
		t.Errorf("the check's complaint about the default hid the real fault: %v", two)
	}
	if settings, _ := env.Load(&both); settings[1].Value != "derived" {
		t.Errorf("a value that Check filled in is shown as %q", settings[1].Value)
	}
}

// A plain int would get envconfig's reading of 010 as 8.
func TestSchemaWithAnUncheckedTypeIsRefused(t *testing.T) {
	var cfg struct {
		N int `envconfig:"N"`
	}
	if _, err := config.NewEnv().Load(&cfg); err == nil || !strings.Contains(err.Error(), "N is of type int") {
		t.Errorf("got %v", err)
	}
}

func BenchmarkLoad(b *testing.B) {
	for b.Loop() {
		if _, err := config.NewEnv("HOME=/h", "PORT=1").Load(new(schema)); err != nil {
			b.Fatal(err)
		}
	}
}
