package card

import (
	"encoding/json"
	"errors"
	"net/url"
	"slices"
	"strings"
	"testing"
)

var (
	tap  = &url.URL{Scheme: "http", Host: "tap:2"}
	root = &url.URL{Scheme: "http", Host: "agent:1", Path: "/"}
)

// bothGenerations has @ where the agent's origin is to become the tap's.
const bothGenerations = ` {
	"url" : "@/", "documentationUrl": "http://agent:1/docs", "provider": {"url": "http://agent:1/"}, "big": 12345678901234567890,
	"supportedInterfaces": [ {"url": "@", "protocolBinding": "JSONRPC"}, 7,
		{"protocolBinding": "GRPC", "url": "https://agent:3"}, {"protocolBinding":"HTTP+JSON","url":"@/rest?x=1"} ],
	"additionalInterfaces": [{"transport": "JSONRPC", "url": "@/"}], "signatures": []
}`

func TestOnlyHTTPInterfacesChange(t *testing.T) {
	for _, card := range []string{bothGenerations, `{"jsonrpc":"2.0", "result":` + bothGenerations + `}`} {
		got, err := Rewrite(strings.ReplaceAll(card, "@", "https://public.example"), root, tap)
		if err != nil || got.Body != strings.ReplaceAll(card, "@", "http://tap:2") || got.Changed != 4 || !slices.Equal(got.Left, []string{"https://agent:3"}) {
			t.Errorf("got %+v, %v", got, err)
		}
	}
}

func TestTargetsPathIsTakenOff(t *testing.T) {
	got, err := Rewrite(`{"url":"http://agent:1/one/rpc","supportedInterfaces":[{"url":"http://agent:1/oneself"}]}`, root.JoinPath("one/"), tap)
	if want := `{"url":"http://tap:2/rpc","supportedInterfaces":[{"url":"http://agent:1/oneself"}]}`; err != nil || got.Body != want || len(got.Left) != 1 {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestCardsThatAreLeftAlone(t *testing.T) {
	for card, want := range map[string]error{
		`{"url":"http://agent:1/","signatures":[{"signature":"x"}]}`: ErrSigned,
		`{"url":"http://agent:1/"`:                                   ErrNotJSON,
		`[]`:                                                         ErrNotJSON,
	} {
		if _, err := Rewrite(card, root, tap); !errors.Is(err, want) {
			t.Errorf("%s: %v", card, err)
		}
	}
}

func FuzzRewrite(f *testing.F) {
	f.Add(strings.ReplaceAll(bothGenerations, "@", `http:\/\/agent:1`))
	f.Fuzz(func(t *testing.T, card string) {
		once, err := Rewrite(card, root, tap)
		if err != nil {
			return
		}
		if !json.Valid([]byte(once.Body)) || once.Changed == 0 && once.Body != card {
			t.Errorf("%s became %s", card, once.Body)
		}
	})
}
