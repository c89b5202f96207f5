package main

import (
	"bytes"
	"context"
	"io"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

// stalledTabs each have a page half read.
const stalledTabs = 6

func stalledBrowser() benchmark {
	return benchmark{
		name: "stalled", warmUps: 1,
		measures: []measure{{label: "Warm turns while a browser has stopped reading, against no browser", unit: "/s", atLeast: 0.9}},
		setUp: func(s *setup) (ours, other side) {
			bridge := s.acpbridge()
			// Each sign takes five bytes in the page, which is then more than a socket's buffers hold.
			line := acpagent.Say(strings.Repeat("&", 998) + "\n\n")
			bridge.A2A().Send(acpagent.Prompt(acpagent.Repeat(s.large/50, line)), harness.InContext("large")).Want(a2a.TaskStateCompleted)
			c, turns := s.logIn(bridge), s.under(conversations, s.echo(bridge.URL), rate)
			return c.stalledDuring(turns, stalledTabs), c.stalledDuring(turns, 0)
		},
	}
}

// stalledDuring makes a side whose sample is taken while some pages have begun to arrive and are not read.
func (c console) stalledDuring(sample side, tabs int) side {
	return func(ctx context.Context) ([]float64, error) {
		if err := c.awaitListed(ctx); err != nil {
			return nil, err
		}
		var pages []io.Reader
		for range tabs {
			response, err := c.open(ctx, conversationPath("large"))
			if err != nil {
				return nil, err
			}
			defer response.Body.Close()
			pages = append(pages, response.Body)
		}
		values, err := sample(ctx)
		for _, rest := range pages { // the bridge has kept them waiting, and not hung up
			var page bytes.Buffer
			if err == nil {
				_, err = page.ReadFrom(rest)
			}
			if err == nil {
				err = contains(page.Bytes(), "&amp;&amp;", "</html>")
			}
		}
		return values, err
	}
}
