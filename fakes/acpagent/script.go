// Package acpagent is a scripted ACP agent for testing ACP clients.
//
// It writes JSON-RPC lines by hand, with no ACP library, so it can say anything
// and break any rule: stall, crash, flood, print junk, leave children behind.
// A [Script] says how it starts. What a turn does comes from the script or,
// with [Prompt], from the prompt's own text. Every message is recorded.
//
// Run it as the command fake-acp-agent, as a copy of the test binary ([New] and
// [RunIfAsked]), or in the test's own process ([Serve]).
//
// # Placeholders
//
// The strings of a step may hold these, which are replaced when it runs:
//
//	{{cwd}}      the session's folder       {{prompt}}   the prompt's text, less its steps
//	{{session}}  the session's id           {{blocks}}   the prompt's content, as JSON
//	{{mode}}     the session's mode         {{history}}  the earlier prompts, one a line
//	{{model}}    the session's model        {{turn}}     this turn's number, from 1
//	{{pid}}      the agent's process id     {{result}}   what the last call or command gave
//	{{start}}    which start this is        {{answer}}   the last answer or chosen option
//	{{dir}}      Script.Dir                 {{terminal}} the last terminal's id
//	{{env.NAME}} an environment variable    {{child}}    the last child's process id
//	{{effort}}   the session's effort
package acpagent

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
)

// Script describes an agent. With the zero Script it echoes each prompt, starts
// in the mode "auto", where it approves itself, and asks in the mode "default".
type Script struct {
	// Dir is a folder that all starts of the agent share. It holds the record,
	// the count of starts, the gates and the sessions. Without one that can be
	// written, the agent works all the same, and keeps nothing.
	Dir string `json:"dir,omitempty"`
	// SessionDir keeps the sessions elsewhere. It may hold {{env.NAME}}.
	SessionDir string `json:"sessionDir,omitempty"`

	// Name and Version are what initialize reports about the agent.
	Name    string `json:"name,omitempty"`
	Version string `json:"version,omitempty"`
	// ProtocolVersion is 1 unless set.
	ProtocolVersion int `json:"protocolVersion,omitempty"`
	// NoResume, NoLoad and NoImages each take away a capability. For any other
	// set of capabilities, put [Reply] in OnInitialize.
	NoResume bool `json:"noResume,omitempty"`
	NoLoad   bool `json:"noLoad,omitempty"`
	NoImages bool `json:"noImages,omitempty"`
	// Close makes the agent offer session/close.
	Close bool `json:"close,omitempty"`
	// MCPOverHTTP makes the agent say that it takes MCP servers on HTTP. It connects to none.
	MCPOverHTTP bool `json:"mcpOverHttp,omitempty"`
	// Steering makes the agent take messages into a running turn, by _session/steering. See [AwaitSteering].
	Steering bool `json:"steering,omitempty"`
	// AuthMethod makes sessions fail with "Authentication required" until the
	// client has called authenticate with this id.
	AuthMethod string `json:"authMethod,omitempty"`

	// Modes are "auto" and "default" unless set. A session starts in the first,
	// also when it is restored, and asks for permission only in the last.
	Modes []string `json:"modes,omitempty"`
	// NoModes makes an agent that has no modes and always asks.
	NoModes bool `json:"noModes,omitempty"`
	// ModeAsOption offers the modes only as the config option "mode".
	ModeAsOption bool `json:"modeAsOption,omitempty"`
	// Models are offered as the config option "model", starting with the first.
	Models []string `json:"models,omitempty"`
	// Efforts are offered, by model, as the config option "thought_level". A change of model starts with its first.
	Efforts map[string][]string `json:"efforts,omitempty"`

	// OnSpawn runs before the agent reads its input.
	OnSpawn []Step `json:"onSpawn,omitempty"`
	// These run when their request arrives. Unless a step has answered it, the
	// usual answer follows. OnSetMode serves both ways of setting the mode.
	OnInitialize   []Step `json:"onInitialize,omitempty"`
	OnAuthenticate []Step `json:"onAuthenticate,omitempty"`
	OnNewSession   []Step `json:"onNewSession,omitempty"`
	OnResume       []Step `json:"onResume,omitempty"`
	OnLoad         []Step `json:"onLoad,omitempty"`
	OnSetMode      []Step `json:"onSetMode,omitempty"`
	OnSteer        []Step `json:"onSteer,omitempty"`
	OnClose        []Step `json:"onClose,omitempty"`

	// Turns serve the prompts that carry no steps. A session's first prompt
	// plays the first list, and the last list serves every later prompt.
	Turns [][]Step `json:"turns,omitempty"`
}

// ParseScript reads the JSON form of a script, and refuses unknown keys.
func ParseScript(data []byte) (Script, error) {
	var script Script
	err := decodeStrictly(data, &script)
	return script, err
}

func decodeStrictly(data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

const promptMarker = "@steps["

// Prompt gives text that makes the agent play these steps when it finds it
// anywhere in a prompt, so that a test says what happens where it happens.
func Prompt(steps ...Step) string {
	return strings.TrimSuffix(promptMarker, "[") + string(mustJSON(append([]Step{}, steps...)))
}

// splitPrompt separates a prompt's steps, if it has any, from the rest of its text.
func splitPrompt(prompt string) (text string, steps []Step, err error) {
	before, after, found := strings.Cut(prompt, promptMarker)
	if !found {
		return prompt, nil, nil
	}
	after = "[" + after
	decoder := json.NewDecoder(strings.NewReader(after))
	if err := decoder.Decode(&steps); err != nil {
		return prompt, nil, fmt.Errorf("the steps in the prompt cannot be read: %w", err)
	}
	return strings.TrimSpace(before + after[decoder.InputOffset():]), steps, nil
}

// object is a JSON object on its way to the wire.
type object = map[string]any

// mustJSON panics on a value that has no JSON form, which is a mistake in a test.
func mustJSON(value any) json.RawMessage {
	data, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Sprintf("acpagent: %v", err))
	}
	return data
}

// rawJSON takes a string as JSON text, and encodes anything else.
func rawJSON(value any) json.RawMessage {
	switch value := value.(type) {
	case nil:
		return nil
	case string:
		return mustJSON(json.RawMessage(value))
	}
	return mustJSON(value)
}
