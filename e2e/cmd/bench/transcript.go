package main

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/chromedp/chromedp"

	"github.com/ambassy/ambassy/e2e/internal/browser"
	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

// chromium is the browser's program, or "" to fetch the page alone. A test has no time for a browser.
var chromium, _ = exec.LookPath("chromium")

func longTranscript() benchmark {
	label := "A transcript of many events opens in Chromium, against one with a hundredth"
	if chromium == "" {
		label = "A transcript of many events is fetched, against one with a hundredth (no Chromium on PATH)"
	}
	return benchmark{
		name: "transcript", warmUps: 1,
		measures: []measure{{label: label, unit: " ms", under: 1000}},
		setUp: func(s *setup) (ours, other side) {
			bridge := s.acpbridge()
			var show viewer
			if chromium == "" {
				show = s.fetchPages(bridge)
			} else {
				show = s.drawPages(bridge)
			}
			return s.openTranscript(bridge, s.large/10, show), s.openTranscript(bridge, s.large/1000, show)
		},
	}
}

// A viewer opens a page of the console, and requires a phrase on it.
type viewer func(ctx context.Context, path, phrase string) error

func (s *setup) fetchPages(bridge *harness.Service) viewer {
	c := s.logIn(bridge)
	return func(ctx context.Context, path, phrase string) error {
		return c.get(ctx, path, new(bytes.Buffer), phrase)
	}
}

func (s *setup) drawPages(bridge *harness.Service) viewer {
	tab, closeBrowser, err := browser.Start(chromium)
	harness.Check(s, err)
	s.Cleanup(closeBrowser)
	tab, cancel := context.WithCancel(tab)
	s.Cleanup(cancel)
	context.AfterFunc(s.Context(), cancel)

	link := s.link(bridge)
	harness.Check(s, chromedp.Do(tab, chromedp.Navigate(link.String())))
	harness.Check(s, harness.Poll(s.Context(), func() bool {
		path, _ := chromedp.Run(tab, chromedp.Evaluate[string](`document.readyState == "complete" ? location.pathname : ""`)) // it fails between two pages
		return path == "/"
	}))
	return func(_ context.Context, path, phrase string) error {
		if err := chromedp.Do(tab, chromedp.Navigate("http://"+link.Host+path)); err != nil {
			return err
		}
		text, err := chromedp.Run(tab, chromedp.Evaluate[string]("document.body.innerText")) // which waits for the layout
		if err != nil {
			return err
		}
		return contains([]byte(text), phrase)
	}
}

// openTranscript has the agent make a conversation of about that many entries, and gives the side that opens it.
func (s *setup) openTranscript(bridge *harness.Service, events int, show viewer) side {
	contextID, rounds := fmt.Sprint("events-", events), max(1, (events+2)/3)
	var steps []acpagent.Step
	for i := range rounds {
		tool := acpagent.ShellTool(fmt.Sprint("call-", i), fmt.Sprint("go test ./pkg", i))
		tool.Status, tool.Content = "completed", []any{map[string]any{"type": "content", "content": map[string]string{"type": "text", "text": strings.Repeat("ok\n", 20)}}}
		steps = append(steps, acpagent.Think("What next?"), acpagent.ToolCall(tool), acpagent.Say(fmt.Sprintf("Step %d is **done**:\n\n- `pkg%d` passes\n- nothing else changed\n", i, i)))
	}
	// The page has the prompt too, so the last words are put together from two chunks.
	steps = append(steps, acpagent.Say("\nThe end of "), acpagent.Say(contextID))
	bridge.A2A().Send(acpagent.Prompt(steps...), harness.InContext(contextID)).Want(a2a.TaskStateCompleted)
	return func(ctx context.Context) ([]float64, error) {
		began := time.Now()
		err := show(ctx, conversationPath(contextID), "The end of "+contextID)
		return []float64{milliseconds(time.Since(began))}, err
	}
}
