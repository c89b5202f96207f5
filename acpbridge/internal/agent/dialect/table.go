// Package dialect reads what agents really write, and gives it the form that ACP prescribes.
// This file is the table of their habits. What the bridge writes never passes here.
package dialect

import (
	"regexp"
	"strings"

	acp "github.com/coder/acp-go-sdk"
)

// spellings lists the other words for each of ACP's. Case, "_" and "-" never matter.
type spellings map[string][]string

var methods = spellings{
	acp.ClientMethodSessionUpdate:            {"sessionUpdate", "session/notification"},
	acp.ClientMethodSessionRequestPermission: nil,
	acp.ClientMethodFsReadTextFile:           nil,
	acp.ClientMethodFsWriteTextFile:          nil,
	acp.ClientMethodTerminalWaitForExit:      nil,
}.index()

// words are the values of enumerations, by the member that holds them.
var words = map[string]map[string]string{
	"sessionUpdate": spellings{
		messageChunk:           {"message_chunk", "assistant_message_chunk"},
		thoughtChunk:           {"thought_chunk"},
		"user_message_chunk":   nil,
		"tool_call":            nil,
		"tool_call_update":     nil,
		"plan":                 nil,
		"usage_update":         nil,
		"current_mode_update":  nil,
		"config_option_update": {"config_options_update"},
		"notice":               nil,
		"compaction_update":    nil,
	}.index(),
	"stopReason": spellings{
		"end_turn":          {"stop", "stop_sequence", "complete", "completed", "done", "finished"},
		"max_tokens":        {"length", "max_output_tokens"},
		"max_turn_requests": {"max_turns"},
		"refusal":           {"refused", "content_filter"},
		"cancelled":         {"canceled"},
	}.index(),
	"status": spellings{
		"pending":     nil,
		"in_progress": {"running"},
		"completed":   {"complete", "done", "success"},
		"failed":      {"error", "failure"},
	}.index(),
	"kind": spellings{"allow_once": nil, "allow_always": nil, "reject_once": nil, "reject_always": nil}.index(),
	"type": spellings{"text": {"output_text"}, "image": nil, "audio": nil, "resource": nil, "resource_link": nil}.index(),
}

// standIns are the members that an update may have in place of one of ACP's. Any
// member of any message may also be in snake_case.
var standIns = map[string][]string{
	"sessionUpdate": {"type"},
	"content":       {"text", "delta"},
	"currentModeId": {"modeId"},
}

var (
	// textMembers may come as numbers, and numberMembers as text.
	textMembers   = []string{"sessionId", "messageId", "toolCallId"}
	numberMembers = []string{"protocolVersion", "amount"}
	// opaqueMembers hold names that are not ACP's.
	opaqueMembers = []string{"_meta", "rawInput", "rawOutput", "requestedSchema", "env"}
)

var (
	// messageLike tells a damaged message from other output.
	messageLike = regexp.MustCompile(`["'](jsonrpc|session_?[uU]pdate|stop_?[rR]eason)["']\s*:|"method"\s*:\s*"session/`)
	// logWords lead a line of a log, unless they have the end of a note of progress.
	logWords    = regexp.MustCompile(`(?i)\b(trace|debug|info|log)\b|\b(sen[dt]|writ|wrote|out\b|outgoing|stdout|emit|tx\b)|->|=>|>>|→`)
	progressEnd = regexp.MustCompile(`[.…%]\s*$`)
	// terminalCodes set a title or a colour, or move the cursor.
	terminalCodes = regexp.MustCompile(`\x1b\][^\a\x1b]*(\a|\x1b\\)?|\x1b\[[0-?]*[ -/]*[@-~]|\x1b[ -/]*[0-~]`)
	// errorLike finds a failure in an agent's standard error.
	errorLike = regexp.MustCompile(`(?i)error|exception|\bfail|fatal|panic|refused|denied|unauthori[sz]ed|timed out|exceeded|rate.?limit|overloaded|unavailable`)
)

// An agent cannot restore a session, now or later, if its error has one of these codes, or
// matches noSession once the session's id is taken out.
var (
	lastingCodes = []int{-32002, -32601} // not found, no such method
	noSession    = regexp.MustCompile(`(?i)(session|thread|conversation)(\W+(with )?id)?[\W_]*(was |is )?(not.?found|does not exist|doesn't exist)|` +
		`\b(no|no such|no previous|unknown|invalid|not find|n't find)( the)? (session|thread|conversation|rollout)s?( found| with| id|[^\w ]| \W| ?$)`)
)

// badSessionID is an "invalid params" that is about the session, or that gives no cause.
var badSessionID = regexp.MustCompile(`(?i)session|thread|conversation|^\W*(invalid.?param\w*)?\W*(null)?$`)

// vagueFailure is all that opencode says of a session that it does not have.
var vagueFailure = regexp.MustCompile(`(?i)service failure`)

// ACP does not say whether a way to authenticate needs a person, so its words must.
var (
	unattended = regexp.MustCompile(`(?i)(\b|_|api)key|token|cached|stored|saved|\benv|credentials|service.?account|anonymous|headless|non.?interactive|\bnone\b`)
	attended   = regexp.MustCompile(`(?i)browser|terminal|interactive|device|paste|\benter\b|\bopens?\b|\bvisit`)
	// signIn needs a person too, unless it is one that was made earlier.
	signIn  = regexp.MustCompile(`(?i)oauth|\bsso\b|(log|sign).?in`)
	earlier = regexp.MustCompile(`(?i)cached|stored|saved|existing|api.?key`)
	denials = regexp.MustCompile(`(?i)\b(no|non|not|without)\W?(a )?(browser|terminal|interactive)`)
)

func (s spellings) index() map[string]string {
	index := map[string]string{}
	for word, others := range s {
		for _, other := range append(others, word) {
			index[fold(other)] = word
		}
	}
	return index
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

func fold(word string) string { return strings.ToLower(separators.Replace(word)) }
