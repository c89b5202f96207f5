package config

import "testing"

func TestAWordMeansTheChoiceThatItPlainlyStandsFor(t *testing.T) {
	allow, confine := []string{"auto", "true", "false"}, []string{"auto", "require", "off"}
	for word, want := range map[string][2]string{"yes": {"true", ""}, "0": {"false", "off"}, "off": {"false", "off"}, "auto": {"auto", "auto"}, "maybe": {}} {
		if got := [2]string{choose(allow, word), choose(confine, word)}; got != want {
			t.Errorf("%s means %q, want %q", word, got, want)
		}
	}
}
