package console

import (
	"fmt"
	"html/template"
	"path"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/ambassy/ambassy/acpbridge/internal/api/console/markdown"
	"github.com/ambassy/ambassy/acpbridge/internal/api/console/visible"
	"github.com/ambassy/ambassy/shared/safetext"
)

// funcs is what every template may call.
var funcs = template.FuncMap{
	"refURL":   refURL,
	"usd":      usd,
	"count":    count,
	"number":   number,
	"number64": humanize.Comma,
	"line":     safetext.Line,
	"words":    words,
	"base":     repoName,
	"badge":    badgeOf,
	"spent":    spent,
	"preview":  preview,
	"trim":     strings.TrimSpace,

	// Only these make HTML of what others wrote.
	"markdown": markdown.HTML,
	"code":     visible.Code,
	"command":  visible.Command,
	"path":     visible.Path,
}

// words is safetext.Line for prose that stands apart from ours. It leaves out the marks of
// direction that right-to-left keyboards put in, which would otherwise be spelled out.
func words(text string) string {
	return safetext.Line(strings.Map(func(r rune) rune {
		if r == '\u200e' || r == '\u200f' || r == '\u061c' {
			return -1
		}
		return r
	}, text))
}

// usd writes an amount in cents, but never a cost as nothing.
func usd(amount float64) string {
	if amount > 0 && amount < 0.005 {
		return "<$0.01"
	}
	return "$" + humanize.FormatFloat("#,###.##", amount)
}

func number(n int) string { return humanize.Comma(int64(n)) }

// count puts a number before a noun whose plural ends in s.
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return number(n) + " " + noun
}

// repoName is the last element of a repository's path or URL.
func repoName(repo string) string {
	if repo == "" {
		return ""
	}
	return strings.TrimSuffix(path.Base(repo), ".git")
}

// badge shows a state by a word and a shape as well as by its colour.
type badge struct{ Label, Tone, Icon string }

// badgeOf takes an a2a.TaskState or a domain.Progress.
func badgeOf(state any) badge {
	switch strings.ToLower(strings.TrimPrefix(fmt.Sprint(state), "TASK_STATE_")) {
	case "approval":
		return badge{"Needs approval", "warn", "shield"}
	case "question", "input_required":
		return badge{"Has a question", "warn", "question"}
	case "auth_required":
		return badge{"Needs a login", "warn", "key"}
	case "queued", "submitted":
		return badge{"Queued", "", "clock"}
	case "running", "working":
		return badge{"Running", "info", "working"}
	case "completed":
		return badge{"Completed", "ok", "check"}
	case "failed":
		return badge{"Failed", "bad", "alert"}
	case "rejected":
		return badge{"Rejected", "bad", "stop"}
	case "canceled":
		return badge{"Cancelled", "", "stop"}
	}
	return badge{"No task", "", "circle"}
}
