package console_test

import (
	"encoding/base64"
	"fmt"
	"testing"

	"github.com/ambassy/ambassy/e2e/internal/browser"
	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

// With -screenshots this saves console.png, the picture in the manual and the README.
func TestThePictureInTheManual(t *testing.T) {
	t.Parallel()
	f := harness.New(t)
	tool := func(kind, title string) acpagent.Step {
		return acpagent.ToolCall(acpagent.Tool{ID: title, Kind: kind, Title: title, Status: "completed"})
	}
	agents := f.FakeAgents(map[string]acpagent.Script{"claude": {Turns: [][]acpagent.Step{{
		tool("read", "Read cart.go"),
		acpagent.ToolCall(acpagent.Tool{ID: "edit", Kind: "edit", Title: "Edit cart.go", Status: "completed", Content: []object{{
			"type": "diff", "path": "cart.go",
			"oldText": "for _, item := range items {\n\tsum += item.Price\n}", "newText": "for _, item := range items {\n\tsum += item.Price * item.Count\n}",
		}}}),
		editCart("item.Price * item.Count"),
		acpagent.Say("`Total` added each price **once**, whatever the quantity. It now multiplies by `Count`."), acpagent.UsageUpdate(9000, 200000, 0.18),
	}, {
		asks(acpagent.Tool{ID: "push", Kind: "execute", Title: "Test, then push the fix", Input: object{"command": "go test ./... && git push origin HEAD:fix-total"}}),
	}}}})
	s := startScene(t, f, agents.Env().With(shop(t, f), noCommands))
	client := s.bridge.A2AOf("claude")
	first := client.Send("The cart's total ignores quantities")
	client.Begin("Good. Push it to a branch.", harness.InContext(first.ContextID))

	p := s.open(pathOf("/conversation", "claude", "", first.ContextID))
	p.Shows(".approval", "git push")
	p.Await("#waiting b", "1")
	p.Click("summary", "Edit cart.go")
	p.Await("ins mark", " * item.Count")
	p.Eval(`[...document.querySelectorAll(".approval dt")].find(e => e.textContent == "Workspace").nextElementSibling.textContent = "~/…/shop"`) // it is a temporary folder
	p.Prefer("light")
	p.Resize(900, 1044)
	p.Eval("scrollTo(0, 0)")
	desktop := p.Picture()
	p.Prefer("dark")
	p.Resize(390, 844)
	p.Eval(`document.querySelector(".entry-answer").scrollIntoView()`)
	phone := p.Picture()

	both := browser.Open(t, "data:")
	both.Resize(1400, 1090)
	both.Eval(fmt.Sprintf("document.body.innerHTML = `"+besideEachOther+"`", base64.StdEncoding.EncodeToString(desktop), base64.StdEncoding.EncodeToString(phone)))
	both.Until("[...document.images].map(image => image.complete && image.naturalWidth)", "900,390")
	both.Save("console")
}

const besideEachOther = `<div style="position: fixed; inset: 0; display: flex; align-items: center; justify-content: space-evenly; background: #dfe3f3">
	<img style="border: 1px solid #b9bfd6; border-radius: 12px" src="data:image/png;base64,%s">
	<img style="border: 10px solid #000; border-radius: 34px" src="data:image/png;base64,%s">
</div>`
