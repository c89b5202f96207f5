package settings

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/ambassy/ambassy/shared/config"
)

// Agents is the value of A2A_AGENTS, by alias.
type Agents map[string]Agent

// Agent is one entry of A2A_AGENTS.
type Agent struct {
	URL   config.URL
	Token config.Secret
}

var aliasPattern = regexp.MustCompile(`^[\pL\pN][\pL\pN._-]{0,63}$`)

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
		if !aliasPattern.MatchString(alias) {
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
	var wire struct{ URL, Token string }
	if json.Unmarshal(entry, &wire.URL) != nil {
		decoder := json.NewDecoder(bytes.NewReader(entry))
		decoder.DisallowUnknownFields()
		if decoder.Decode(&wire) != nil {
			return agent, errors.New(`that is neither a URL nor an object with "url" and "token"`)
		}
	}
	if agent.URL.Decode(wire.URL) != nil {
		return agent, errors.New("whose URL is not an absolute http or https URL without a user name")
	}
	if wire.Token != "" && agent.Token.Decode(wire.Token) != nil {
		return agent, errors.New("whose token cannot be sent in a header")
	}
	return agent, nil
}
