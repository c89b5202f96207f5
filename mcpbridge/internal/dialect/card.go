package dialect

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
)

// Card is what the bridge acts on of an Agent Card of any version.
type Card struct {
	Name, Description, Version string
	Capabilities               a2a.AgentCapabilities
	// SupportedInterfaces have the SDK's name for each version and binding that it knows.
	SupportedInterfaces []a2a.AgentInterface
	APIKeys             []APIKey
	// JSON is the whole card as the agent sent it, compacted.
	JSON json.RawMessage
}

// APIKey is where a card wants a key: In is "header", "query" or "cookie".
type APIKey struct{ In, Name string }

// ReadCard fails only for a card that names no way to reach its agent.
func ReadCard(body []byte) (*Card, error) {
	body = bytes.ToValidUTF8(bytes.TrimPrefix(body, []byte(byteOrderMark)), []byte("\uFFFD"))
	value, err := decode(body)
	if err != nil {
		return nil, err
	}
	o := objectOf(value)
	card := &Card{
		Name: word(o["name"]), Description: word(o["description"]), Version: word(o["version"]),
		SupportedInterfaces: interfacesOf(o), APIKeys: apiKeysOf(o), Capabilities: capabilitiesOf(o["capabilities"]),
	}
	if len(card.SupportedInterfaces) == 0 {
		return nil, errors.New("it names no interface")
	}
	var compact bytes.Buffer
	if json.Compact(&compact, body) != nil {
		card.JSON, err = json.Marshal(value)
		return card, err
	}
	card.JSON = compact.Bytes()
	return card, nil
}

func interfacesOf(card object) (all []a2a.AgentInterface) {
	add := func(o object, binding any, usual a2a.ProtocolVersion) {
		if address := strings.TrimSpace(word(o["url"])); address != "" {
			all = append(all, a2a.AgentInterface{
				URL: address, Tenant: word(o["tenant"]),
				ProtocolBinding: cmp.Or(bindings[fold(word(binding))], a2a.TransportProtocol(word(binding))),
				ProtocolVersion: cmp.Or(versionOf(o), versionOf(card), usual),
			})
		}
	}
	for _, value := range list(card.get(fieldInterfaces)) {
		add(objectOf(value), objectOf(value).get(fieldBinding), a2a.Version)
	}
	if len(all) > 0 {
		return all
	}
	add(card, card["preferredtransport"], a2av0.Version)
	for _, value := range list(card["additionalinterfaces"]) {
		add(objectOf(value), objectOf(value).get(fieldBinding), a2av0.Version)
	}
	return all
}

// versionOf goes by the major version alone.
func versionOf(o object) a2a.ProtocolVersion {
	version := word(o["protocolversion"])
	switch major, _, _ := strings.Cut(strings.TrimLeft(version, " vV"), "."); major {
	case "1":
		return a2a.Version
	case "0":
		return a2av0.Version
	}
	return a2a.ProtocolVersion(version)
}

func capabilitiesOf(value any) a2a.AgentCapabilities {
	o := objectOf(value)
	// Some cards list their capabilities by name.
	capabilities := a2a.AgentCapabilities{Streaming: flag(o["streaming"]) || slices.Contains(words(value), "streaming")}
	for _, value := range list(o["extensions"]) {
		extension := objectOf(value)
		params, _ := content(extension["params"]).(map[string]any)
		if uri := word(extension["uri"]); uri != "" {
			capabilities.Extensions = append(capabilities.Extensions, a2a.AgentExtension{URI: uri, Required: flag(extension["required"]), Params: params})
		}
	}
	return capabilities
}

func apiKeysOf(card object) (keys []APIKey) {
	schemes, _ := card["securityschemes"].(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(schemes)) {
		scheme := objectOf(schemes[name])
		if wrapped := objectOf(scheme["apikeysecurityscheme"]); wrapped != nil { // 1.0
			scheme = wrapped
		} else if fold(word(scheme["type"])) != "apikey" { // 0.3
			continue
		}
		keys = append(keys, APIKey{In: cmp.Or(fold(word(scheme.get(field{"location", "in"}))), "header"), Name: word(scheme["name"])})
	}
	return keys
}
