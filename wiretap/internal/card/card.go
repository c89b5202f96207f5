// Package card points an Agent Card at the tap.
package card

import (
	"encoding/json"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/ambassy/ambassy/wiretap/internal/wire"
)

var (
	errSigned  = errors.New("it is signed, and a change would break the signature")
	errNotJSON = errors.New("it is not a JSON object")
)

// Rewrite replaces the URLs of the HTTP interfaces in a card of either
// generation, bare or as a JSON-RPC result. All other bytes stay as they are.
// It also returns the interfaces on which a client would bypass the tap.
//
// The tap's origin stands for the escaped path base, so that path is taken off.
// The host is not compared: a card often names its agent otherwise than the tap does.
func Rewrite(body, base, tap string) (rewritten string, left []string, err error) {
	root := gjson.Parse(body)
	if !json.Valid([]byte(body)) || !root.IsObject() {
		return "", nil, errNotJSON
	}
	if result := gjson.Get(body, "result"); result.IsObject() {
		root = result
	}
	if len(root.Get("signatures").Array()) > 0 {
		return "", nil, errSigned
	}

	// A 0.3 card is itself its preferred interface.
	interfaces := slices.Concat(wire.Member(root, "supportedinterfaces").Array(), wire.Member(root, "additionalinterfaces").Array(), []gjson.Result{root})
	var urls []gjson.Result
	for _, i := range interfaces {
		address := i.Get("url")
		if !i.IsObject() || address.Type != gjson.String {
			continue
		}
		binding := wire.Member(i, "protocolbinding", "transport", "preferredtransport").Str
		if moved, ok := move(address.Str, base); ok && !strings.EqualFold(binding, "GRPC") {
			address.Str = tap + moved
			urls = append(urls, address)
		} else if !slices.Contains(left, address.Str) {
			left = append(left, address.Str)
		}
	}
	slices.SortFunc(urls, func(a, b gjson.Result) int { return a.Index - b.Index })
	var out []byte
	copied := 0
	for _, address := range urls {
		out = gjson.AppendJSONString(append(out, body[copied:address.Index]...), address.Str)
		copied = address.Index + len(address.Raw)
	}
	return string(out) + body[copied:], left, nil
}

// move returns the path and query of an interface on the tap, if the tap can reach it.
func move(address, base string) (string, bool) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" {
		return "", false
	}
	rest, ok := strings.CutPrefix(u.EscapedPath(), strings.TrimSuffix(base, "/"))
	if !ok || rest != "" && rest[0] != '/' {
		return "", false
	}
	if u.RawQuery != "" {
		rest += "?" + u.RawQuery
	}
	return rest, true
}
