package egress

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Each API has a list of the tools that reach nothing, so that one which a provider adds is refused until it is known.

func (in *inspection) anthropicTool(tool object) {
	switch kind := text(tool.get("type")); {
	// The server of an mcp_toolset is judged by its URL.
	case kind == "", kind == "custom", kind == "mcp_toolset":
	case hasPrefix(kind, "bash_2", "text_editor_2", "computer_", "browser_toolset_", "memory_", "wait_", "advisor_", "tool_search_tool_"):
	case hasPrefix(kind, "web_search_", "web_fetch_"):
		in.addDomains(kind, tool.exact("allowed_domains"))
	default:
		in.refuse("the tool " + kind)
	}
}

func (in *inspection) openAITool(tool object) {
	switch kind := text(tool.get("type")); {
	case slices.Contains([]string{"", "function", "custom", "namespace", "tool_search", "local_shell", "apply_patch", "computer", "computer_use_preview"}, kind):
	case kind == "shell" && text(field(tool.exact("environment"), "type")) == "local":
	case kind == "mcp" && strings.HasPrefix(text(tool.exact("server_url")), "http") && tool.get("connectorid") == nil && tool.get("tunnelid") == nil:
	// Codex offers this one in every request. It reads the provider's own index, and fetches nothing.
	case kind == "web_search" && tool.exact("external_web_access").Kind() == 'f' &&
		!slices.ContainsFunc(tool, func(m member) bool { return strings.HasSuffix(m.folded, "access") && isSet(m.value) }):
	case kind == "web_search":
		in.addDomains(kind, field(tool.exact("filters"), "allowed_domains"))
	default:
		in.refuse("the tool " + kind)
	}
}

func (in *inspection) geminiTool(tool object) {
	for _, m := range tool {
		if m.folded != "functiondeclarations" && m.folded != "computeruse" {
			in.refuse("the tool " + m.name)
		}
	}
}

// addDomains notes the domains that a tool is held to. One with none may go anywhere.
func (in *inspection) addDomains(kind string, list jsontext.Value) {
	var domains []string
	if len(list) > maxListed*256 || json.Unmarshal(list, &domains) != nil || len(domains) == 0 {
		in.refuse("the tool " + kind)
	}
	for _, domain := range domains {
		name, _, _ := strings.Cut(domain, "/")
		if t, err := parseTarget(name, "443"); err == nil && t.name != "" {
			in.domains = appendNew(in.domains, t)
		} else {
			in.refuse("the tool " + kind)
		}
	}
}

// field returns a member of an object by its exact name, or nil.
func field(value jsontext.Value, name string) jsontext.Value {
	var members map[string]jsontext.Value
	_ = json.Unmarshal(value, &members)
	return members[name]
}
