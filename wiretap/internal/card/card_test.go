package card

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
)

const tap, root = "http://tap:2", "/"

// bothGenerations has @ where the agent's origin is to become the tap's.
const bothGenerations = ` {
	"url" : "@/", "documentationUrl": "http://agent:1/docs", "provider": {"url": "http://agent:1/"}, "big": 12345678901234567890,
	"supportedInterfaces": [ {"url": "@", "protocolBinding": "JSONRPC"}, 7,
		{"protocolBinding": "GRPC", "url": "https://agent:3"}, {"protocolBinding":"HTTP+JSON","url":"@/rest?x=1"} ],
	"additionalInterfaces": [{"transport": "JSONRPC", "url": "@/"}], "signatures": []
}`

func TestOnlyHTTPInterfacesChange(t *testing.T) {
	for _, card := range []string{bothGenerations, `{"jsonrpc":"2.0", "result":` + bothGenerations + `}`} {
		got, left, err := Rewrite(strings.ReplaceAll(card, "@", "https://public.example"), root, tap)
		if err != nil || got != strings.ReplaceAll(card, "@", "http://tap:2") || !slices.Equal(left, []string{"https://agent:3"}) {
			t.Errorf("got %s, %v, %v", got, left, err)
		}
	}
}

func TestTargetsPathIsTakenOff(t *testing.T) {
	got, left, err := Rewrite(`{"url":"http://agent:1/one/rpc","supportedInterfaces":[{"url":"http://agent:1/oneself"}]}`, "/one/", tap)
	if want := `{"url":"http://tap:2/rpc","supportedInterfaces":[{"url":"http://agent:1/oneself"}]}`; err != nil || got != want || len(left) != 1 {
		t.Errorf("got %s, %v, %v", got, left, err)
	}
}

func TestCardsThatAreLeftAlone(t *testing.T) {
	for card, want := range map[string]error{
		`{"url":"http://agent:1/","signatures":[{"signature":"x"}]}`: errSigned,
		`{"url":"http://agent:1/"`:                                   errNotJSON,
		`[]`:                                                         errNotJSON,
	} {
		if _, _, err := Rewrite(card, root, tap); !errors.Is(err, want) {
			t.Errorf("%s: %v", card, err)
		}
	}
}

func FuzzRewrite(f *testing.F) {
	f.Add(strings.ReplaceAll(bothGenerations, "@", `http:\/\/agent:1`))
	f.Fuzz(func(t *testing.T, card string) {
		once, _, err := Rewrite(card, root, tap)
		if err != nil {
			return
		}
		if !json.Valid([]byte(once)) || !strings.Contains(once, tap) && once != card {
			t.Errorf("%s became %s", card, once)
		}
	})
}
