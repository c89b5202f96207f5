package egress

import (
	"cmp"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
)

// A dialect is what the gateway knows of one API.
type dialect struct {
	// inference matches the paths that cost money, with the model as the first group if the path has it.
	// counting matches those that only count tokens.
	inference, counting *regexp.Regexp
	// opaque are the folded names of members that hold the sender's own data, which the provider does not act on.
	opaque []string
	// judgeTool refuses a tool that has the provider reach out.
	judgeTool func(*inspection, object)
	// mode is the folded name of the member that chooses a dearer or cheaper service.
	mode string
}

var dialects = map[API]dialect{
	Anthropic: {
		inference: regexp.MustCompile(`^(?:/v1)?/messages()$`),
		counting:  regexp.MustCompile(`^(?:/v1)?/messages/count_tokens$`),
		opaque:    []string{"input", "inputschema", "inputexamples", "schema", "citations", "configs"},
		judgeTool: (*inspection).anthropicTool,
		mode:      "speed",
	},
	OpenAI: {
		inference: regexp.MustCompile(`^(?:/v1)?/(?:responses|responses/compact|chat/completions)()$`),
		counting:  regexp.MustCompile(`^(?:/v1)?/responses/input_tokens$`),
		opaque:    []string{"parameters", "schema", "inputschema", "outputschema", "arguments", "action", "annotations", "headers", "logitbias"},
		judgeTool: (*inspection).openAITool,
		mode:      "servicetier",
	},
	Gemini: {
		inference: regexp.MustCompile(`^(?:/v1(?:alpha|beta)?)?/models/(\w[\w.-]{0,199}):(?:generateContent|streamGenerateContent)$`),
		counting:  regexp.MustCompile(`^(?:/v1(?:alpha|beta)?)?/models/\w[\w.-]{0,199}:countTokens$`),
		opaque:    []string{"args", "response", "functiondeclarations", "responseschema", "responsejsonschema", "labels"},
		judgeTool: (*inspection).geminiTool,
		mode:      "servicetier",
	},
}

func (d dialect) isOpaque(folded string) bool {
	return slices.Contains(d.opaque, folded) || strings.Contains(folded, "metadata")
}

// chatter matches what adapters ask of a base URL in passing, and do without.
var chatter = regexp.MustCompile(`^(/|/api/hello|(/v1)?/models)?$`)

// passesHeader reports whether a header goes to the provider. The list is of those that may, because others
// can choose an account or a method, or have the usage left out of the reply, as X-Goog-FieldMask does.
func passesHeader(name string) bool {
	name = strings.ToLower(name)
	return slices.Contains([]string{
		"accept", "user-agent", "anthropic-version", "anthropic-beta", "anthropic-dangerous-direct-browser-access", "x-app",
		"openai-beta", "originator", "version", "session-id", "session_id", "thread-id", "x-client-request-id", "x-openai-subagent",
		"x-goog-api-client",
	}, name) || hasPrefix(name, "x-stainless-", "x-claude-code-", "x-codex-", "x-openai-internal-codex-")
}

// passedQuery returns the upstream's own query with the parameters that may join it. Google reads
// others as fields of the request.
func passedQuery(upstream *url.URL, sent url.Values) string {
	query := upstream.Query()
	for name, value := range map[string]string{"beta": "true", "alt": "sse"} {
		if sent.Get(name) == value {
			query.Set(name, value)
		}
	}
	return query.Encode()
}

func hasPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

// write answers in the shape from which the API's SDK takes a message to show.
func (f *failure) write(w http.ResponseWriter, api API) {
	kinds := cmp.Or(map[int][2]string{
		http.StatusUnauthorized: {"authentication_error", "UNAUTHENTICATED"},
		http.StatusForbidden:    {"permission_error", "PERMISSION_DENIED"},
		http.StatusNotFound:     {"not_found_error", "NOT_FOUND"},
		http.StatusBadGateway:   {"api_error", "UNAVAILABLE"},
	}[f.status], [2]string{"invalid_request_error", "INVALID_ARGUMENT"})
	detail := map[string]any{"message": f.message}
	body := map[string]any{"error": detail}
	switch api {
	case Gemini:
		detail["code"], detail["status"] = f.status, kinds[1]
	case OpenAI:
		detail["type"], detail["param"], detail["code"] = kinds[0], nil, nil
	default:
		detail["type"], body["type"] = kinds[0], "error"
	}
	w.Header().Set("Content-Type", "application/json")
	if f.status < http.StatusInternalServerError {
		w.Header().Set("X-Should-Retry", "false")
	}
	w.WriteHeader(f.status)
	_ = json.MarshalWrite(w, body, json.Deterministic(true), lenient)
}
