package settings

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ambassy/ambassy/shared/config"
	"github.com/ambassy/ambassy/shared/localtoken"
)

// Agents is the value of A2A_AGENTS, by alias.
type Agents map[string]Agent

// Agent is one entry of A2A_AGENTS.
type Agent struct {
	URL          config.URL
	Token        config.Secret
	TokenCommand string
	// Headers are by canonical name.
	Headers map[string]config.Secret
}

// aliasPattern leaves the length open: a count would copy its classes that many times, at each start of the program.
var aliasPattern = regexp.MustCompile(`^[\pL\pN][\pL\pN._-]*$`)

// Decode implements envconfig.Decoder. Its errors quote no value, since any of
// them could be a token in the wrong place.
func (a *Agents) Decode(text string) error {
	var entries map[string]json.RawMessage
	if json.Unmarshal([]byte(text), &entries) != nil || len(entries) == 0 {
		return errors.New(`must be a JSON object with at least one agent, such as {"claude":"http://127.0.0.1:41241/"}`)
	}
	agents := Agents{}
	var faults []string
	for _, alias := range slices.Sorted(maps.Keys(entries)) {
		if !aliasPattern.MatchString(alias) || utf8.RuneCountInString(alias) > 64 {
			faults = append(faults, "has an alias that is not 1 to 64 letters, digits, dots, dashes or underscores")
			continue
		}
		agent, err := decodeAgent(entries[alias])
		if err != nil {
			faults = append(faults, fmt.Sprintf("has an entry %q %v", alias, err))
		}
		agents[alias] = agent
	}
	if faults != nil {
		return errors.New(strings.Join(faults, ", and "))
	}
	*a = agents
	return nil
}

func decodeAgent(entry json.RawMessage) (agent Agent, err error) {
	var wire struct {
		URL, Token, TokenCommand string
		Headers                  json.RawMessage
	}
	if json.Unmarshal(entry, &wire.URL) != nil {
		decoder := json.NewDecoder(bytes.NewReader(entry))
		decoder.DisallowUnknownFields()
		if decoder.Decode(&wire) != nil {
			return agent, errors.New(`that is neither a URL nor an object with "url", "token", "tokenCommand" and "headers"`)
		}
	}
	if agent.URL.Decode(wire.URL) != nil {
		return agent, errors.New("whose URL is not an absolute http or https URL without a user name")
	}
	if wire.Token != "" && agent.Token.Decode(wire.Token) != nil {
		return agent, errors.New("whose token cannot be sent in a header")
	}
	if wire.Headers != nil {
		agent.Headers, err = decodeHeaders(wire.Headers)
	}
	if agent.Headers["Authorization"] != "" && localtoken.Given(agent.Token) != "" {
		return agent, errors.New("that has both a token and an Authorization header; keep one")
	}
	if agent.TokenCommand = wire.TokenCommand; agent.TokenCommand != "" && cmp.Or(agent.Token, agent.Headers["Authorization"]) != "" {
		return agent, errors.New("that has both a tokenCommand and a token; keep one")
	}
	return agent, err
}

var (
	// headerName is what both HTTP and gRPC take.
	headerName = regexp.MustCompile(`^[A-Za-z0-9_.-]+$`)
	// ownHeader matches those that frame a request, which the bridge and its libraries set.
	ownHeader = regexp.MustCompile(`(?i)^(host|accept|accept-encoding|content-.*|transfer-encoding|connection|keep-alive|upgrade|te|trailer|expect|a2a-version|grpc-.*)$`)
)

// decodeHeaders quotes a name only once it is known to be one: it could be "Name: secret".
func decodeHeaders(text json.RawMessage) (map[string]config.Secret, error) {
	var wire map[string]string
	if json.Unmarshal(text, &wire) != nil {
		return nil, errors.New(`whose headers are not an object of strings, such as {"X-API-Key":"its-key"}`)
	}
	headers := map[string]config.Secret{}
	for _, given := range slices.Sorted(maps.Keys(wire)) {
		name, value := http.CanonicalHeaderKey(strings.TrimSpace(given)), strings.TrimSpace(wire[given])
		if name == "X-A2a-Extensions" { // the bridge gives it this name where 0.3 needs it
			name = "A2a-Extensions"
		}
		switch {
		case !headerName.MatchString(name):
			return nil, errors.New("with a header name that is not letters, digits, dots, dashes or underscores")
		case ownHeader.MatchString(name):
			return nil, fmt.Errorf("with the header %s, which the bridge sets itself", name)
		case headers[name] != "":
			return nil, fmt.Errorf("with the header %s twice", name)
		case value == "":
			return nil, errors.New("with a header whose value is empty")
		case strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' }):
			return nil, fmt.Errorf("whose header %s is not one line of printable ASCII", name)
		}
		headers[name] = config.Secret(value)
	}
	return headers, nil
}
