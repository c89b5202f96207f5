// Package card points an Agent Card at the tap.
package card

import (
	"encoding/json"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// The reasons for which a card is left alone.
var (
	ErrSigned  = errors.New("it is signed, and a change would break the signature")
	ErrNotJSON = errors.New("it is not a JSON object")
)

// A Result is a rewritten card.
type Result struct {
	Body    string
	Changed int      // how many URLs now lead to the tap
	Left    []string // interfaces on which a client would bypass the tap
}

// Rewrite replaces the URLs of the HTTP interfaces in a card of either
// generation, bare or as a JSON-RPC result. All other bytes stay as they are.
//
// The tap's root stands for the target's path, so that path is taken off. The
// host is not compared: a card often names its agent otherwise than the tap does.
func Rewrite(body string, target, tap *url.URL) (Result, error) {
	if !json.Valid([]byte(body)) || !gjson.Parse(body).IsObject() {
		return Result{}, ErrNotJSON
	}
	root := gjson.Get(body, "result")
	if !root.IsObject() {
		root = gjson.Parse(body)
	}
	if len(root.Get("signatures").Array()) > 0 {
		return Result{}, ErrSigned
	}

	var result Result
	var out strings.Builder
	copied := 0
	for _, i := range interfaces(root) {
		moved, ok := move(i.url.Str, target, tap)
		if !ok || strings.EqualFold(i.binding, "GRPC") {
			if !slices.Contains(result.Left, i.url.Str) {
				result.Left = append(result.Left, i.url.Str)
			}
			continue
		}
		quoted, _ := json.Marshal(moved) // a string always encodes
		out.WriteString(body[copied:i.url.Index])
		out.Write(quoted)
		copied = i.url.Index + len(i.url.Raw)
		result.Changed++
	}
	result.Body = out.String() + body[copied:]
	return result, nil
}

type agentInterface struct {
	url     gjson.Result
	binding string
}

// interfaces returns them in the order in which they stand in the text.
func interfaces(card gjson.Result) []agentInterface {
	var all []agentInterface
	add := func(holder gjson.Result, bindingKey string) {
		if address := holder.Get("url"); holder.IsObject() && address.Type == gjson.String {
			all = append(all, agentInterface{address, holder.Get(bindingKey).Str})
		}
	}
	addEach := func(listKey, bindingKey string) {
		if list := card.Get(listKey); list.IsArray() {
			list.ForEach(func(_, entry gjson.Result) bool {
				add(entry, bindingKey)
				return true
			})
		}
	}
	addEach("supportedInterfaces", "protocolBinding") // 1.0
	addEach("additionalInterfaces", "transport")      // 0.3
	add(card, "preferredTransport")                   // 0.3
	slices.SortFunc(all, func(a, b agentInterface) int { return a.url.Index - b.url.Index })
	return all
}

// move returns the tap's URL for an interface, if the tap can reach it.
func move(address string, target, tap *url.URL) (string, bool) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" {
		return "", false
	}
	rest, ok := strings.CutPrefix(u.EscapedPath(), strings.TrimSuffix(target.EscapedPath(), "/"))
	if !ok || rest != "" && rest[0] != '/' {
		return "", false
	}
	if u.RawQuery != "" {
		rest += "?" + u.RawQuery
	}
	return tap.Scheme + "://" + tap.Host + rest, true
}
