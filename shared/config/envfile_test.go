package config_test

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/ambassy/ambassy/shared/config"
)

func asUTF16(order binary.AppendByteOrder, text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\uFEFF" + text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestEnvFileReadsAsItsAuthorMeant(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"CRLF", "A=x\r\nB=y\r\n", "x"},
		{"CR", "A=x\rB=y\r", "x"},
		{"BOM", "\uFEFFA=x", "x"},
		{"UTF-16LE", asUTF16(binary.LittleEndian, "A=é\r\n"), "é"},
		{"UTF-16BE", asUTF16(binary.BigEndian, "A=é\r\n"), "é"},
		{"Latin-1 in comments", "# caf\xe9\nA=x # caf\xe9", "x"},
		{"export", "export\tA=x", "x"},
		{"spaces", "  A = x y  ", "x y"},
		{"no-break spaces", "A\u00a0=\u00a0x\u00a0", "x"},
		{"double quotes", `A = "x # \"y\"" # note`, `x # "y"`},
		{"single quotes", `A='$x\n"'`, `$x\n"`},
		{"Windows path", `A="C:\new\table"`, `C:\new\table`},
		{"several lines", "A='{\r\n \"a\": 1\r\n}'\r\nB=y", "{\n \"a\": 1\n}"},
		{"comments", "# A=no\n\n  # it's\nA=x # it's # so", "x"},
		{"only a comment", "A= # none", ""},
		{"hash in a word", "A=#a#b", "#a#b"},
		{"dollar in a token", "A=a$BC${D}", "a$BC${D}"},
		{"equals in a token", "A=YQ==", "YQ=="},
		{"bare JSON", `A={"a": "b #c"} # note`, `{"a": "b #c"}`},
		{"bare command", `A=run --tag 'a #b' # note`, `run --tag 'a #b'`},
		{"apostrophe", `A=Bob's # it's his`, `Bob's`},
		{"last wins", "A=1\nA=2", "2"},
	} {
		t.Run(c.name, func(t *testing.T) {
			env := config.ReadEnv(nil, writeFile(t, c.text))
			load(t, env)
			if got := env.Get("A"); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestAnyValueSurvivesQuoting(t *testing.T) {
	path := writeFile(t, "")
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.StringOf(rapid.RuneFrom([]rune("ab=#$'\"\\ \n\té"))).Draw(t, "value")
		quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value)
		if err := os.WriteFile(path, []byte(`A="`+quoted+"\"\nB=after"), 0o600); err != nil {
			t.Fatal(err)
		}
		if env := config.ReadEnv(nil, path); env.Get("A") != strings.TrimSpace(value) || env.Get("B") != "after" {
			t.Fatalf("got %q", env.Environ())
		}
	})
}

func TestBrokenEnvFileIsRefused(t *testing.T) {
	for _, c := range []struct{ name, path, want string }{
		{"missing", filepath.Join(t.TempDir(), "none"), "does not exist"},
		{"folder", t.TempDir(), "is a directory"},
		{"binary", writeFile(t, "A=\x00"), "not UTF-8 text"},
		{"huge", writeFile(t, strings.Repeat("#", 1<<20+1)), "larger than 1 MiB"},
		{"open quote", writeFile(t, "A='1\n2'\nB=\"x\nC=\"y\"\n"), "B has quotes that do not pair up"},
		{"line after a long value", writeFile(t, "A='1\n2'\n1B=x"), ".env:3]"},
		{"JSON in double quotes", writeFile(t, `A="{"a":"b"}"`), "single ones if it holds double ones"},
		{"curly quotes", writeFile(t, "STATE_DIR=“~/x”"), "STATE_DIR starts with a curly quote"},
		{"Latin-1", writeFile(t, "A=1\nSTATE_DIR=/caf\xe9"), "STATE_DIR is not UTF-8"},
		{"prose", writeFile(t, strings.Repeat("not settings\n", 1000)), "10 settings need mending"},
	} {
		if err := faultsOf(t, config.ReadEnv(nil, c.path), new(schema)); !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.name, err, c.want)
		}
	}
}

func TestWhichEnvFileIsRead(t *testing.T) {
	// An agent can write a .env into the folder that we are started from.
	t.Chdir(filepath.Dir(writeFile(t, "PLANTED=yes")))
	for _, c := range []struct {
		environ    []string
		flag, want string
	}{
		{[]string{"HOME=/h", "ENV_FILE=/e"}, "/flag", "/flag"},
		{[]string{"HOME=/h", "ENV_FILE=~/e", "XDG_CONFIG_HOME=/x"}, "", "/h/e"},
		{[]string{"HOME=/h", "ENV_FILE=", "XDG_CONFIG_HOME=/x"}, "", "/x/ambassy/.env"},
		{[]string{"HOME=/h", "XDG_CONFIG_HOME=."}, "", "/h/.config/ambassy/.env"},
	} {
		if env := config.ReadEnv(c.environ, c.flag); env.File() != c.want || env.Get("PLANTED") != "" {
			t.Errorf("%q, flag %q: read %s, want %s", c.environ, c.flag, env.File(), c.want)
		}
	}
	// Only a file that was asked for has to exist.
	load(t, config.ReadEnv([]string{"HOME=" + t.TempDir()}, ""))
}

// The adapter's API key is in the file but is no setting. Children must get it
// only by choice.
func TestFileVariablesAreOfferedButNotExported(t *testing.T) {
	cfg, _ := load(t, config.ReadEnv([]string{"B=process", "C="}, writeFile(t, "AMBASSY_KEY=k\nB=file\nD=")))
	if diff := cmp.Diff([]string{"AMBASSY_KEY=k", "B=process"}, cfg.Env.Environ()); diff != "" {
		t.Error(diff)
	}
	if _, ok := os.LookupEnv("AMBASSY_KEY"); ok {
		t.Error("the file reached the process's environment")
	}
}

func TestCreateFileMakesOnePrivateTokenAndNeverOverwrites(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", ".env")
	var (
		racers   sync.WaitGroup
		creators atomic.Int32
		tokens   = make([]string, 8)
	)
	for i := range tokens {
		racers.Go(func() {
			created, err := config.CreateFile(path)
			if err != nil {
				t.Error(err)
			}
			if created {
				creators.Add(1)
			}
			tokens[i] = config.ReadEnv(nil, path).Get("A2A_TOKEN")
		})
	}
	racers.Wait()
	if tokens = slices.Compact(tokens); creators.Load() != 1 || len(tokens) != 1 || len(tokens[0]) < 26 {
		t.Errorf("%d creators, tokens %q", creators.Load(), tokens)
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("stat: %v, %v", info, err)
	}
	if entries, _ := os.ReadDir(filepath.Dir(path)); len(entries) != 1 {
		t.Errorf("left behind: %v", entries)
	}

	other := filepath.Join(t.TempDir(), ".env")
	if _, err := config.CreateFile(other); err != nil || config.ReadEnv(nil, other).Get("A2A_TOKEN") == tokens[0] {
		t.Errorf("a second file has the same token, or failed: %v", err)
	}
}
