package console_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/browser"
	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
	"github.com/ambassy/ambassy/shared/patches"
)

const commitAll = "git add -A; git -c user.name=Test -c user.email=test@localhost -c maintenance.auto=false commit -qm "

// shop makes a repository, and returns the setting that puts a bridge on it.
func shop(t *testing.T, f *harness.Fixture) harness.Env {
	t.Helper()
	harness.Need(t, "git")
	dir := filepath.Join(f.Dir, "shop")
	inFolder(t, f, dir, `git init -q; seq 30 >notes.txt; echo old >legacy.txt
		printf 'package shop\n\n// Total adds up a cart.\nfunc Total(items []Item) (sum int) {\n\tfor _, item := range items {\n\t\tsum += item.Price\n\t}\n\treturn sum\n}\n' >cart.go
		`+commitAll+"first")
	return harness.Env{"ACP_REPO": dir}
}

func editCart(replacement string) acpagent.Step {
	return acpagent.Shell("sed 's/item.Price/" + replacement + "/' cart.go >new; mv new cart.go")
}

// fetched gets a link's target, and returns its type, disposition and content.
func (p *tab) fetched(selector string) string {
	p.scene.t.Helper()
	p.Eval(fmt.Sprintf(`(window.got = "", fetch(document.querySelector(%q).href).then(async r => {
		window.got = [r.headers.get("Content-Type"), r.headers.get("Content-Disposition"), await r.text()].join("\n") }))`, selector))
	p.Until(`window.got != ""`, "true")
	return p.Eval("window.got")
}

func TestChangesReadLikeAPullRequest(t *testing.T) {
	t.Parallel()
	f := harness.New(t)
	agent := f.FakeAgent(acpagent.Script{Turns: [][]acpagent.Step{{
		editCart("item.Price * item.Count"), acpagent.PutBytes("logo.png", []byte{0, 1}), acpagent.PutFile("docs/קרא אותי.md", "# הסל\nהסכום כולל את הכמות."),
		acpagent.Shell("mv notes.txt docs/notes.txt; rm legacy.txt; " + commitAll + "'Count each item\n\nThe total left out the quantity.'"), acpagent.Say("Done."),
	}, {
		acpagent.Shell("seq 3000 >a-long.txt; mkdir z; for i in $(seq 100 310); do echo $i >z/$i; done"), acpagent.Say("Done."),
	}}})
	s := startScene(t, f, agent.Env().With(shop(t, f)))
	first := s.bridge.A2A().Send("The cart's total ignores quantities").Want(a2a.TaskStateCompleted)
	p := s.open(chatOf(first))
	p.Click("#views a", "Changes")
	p.Await(".file > summary .file-name", "cart.go|notes.txt → docs/notes.txt|docs/קרא אותי.md|legacy.txt|logo.png")
	p.Await(".file > summary .badge", "renamed|added|deleted|added|binary")
	p.Await("#file-0 mark", " * item.Count")
	p.Shows("#commits", "The total left out the quantity.")
	p.look("changes")
	p.Click("summary", "legacy.txt")
	p.Await("#file-3 del", "old")
	want := "application/octet-stream\nattachment; filename=changes.patch\n" + string(patches.Content(first.Artifact(patches.Changes)))
	if got := p.fetched("a[download]"); got != want {
		t.Errorf("the download is\n%s\nwant\n%s", got, want)
	}
	if line := p.Eval(`document.querySelector(".apply [data-copy]").dataset.copy`); !strings.HasSuffix(line, " apply "+string(first.TaskID)) {
		t.Errorf("the line to copy is %q", line)
	}

	s.bridge.A2A().Send("Add the test data", harness.InContext(first.ContextID)).Want(a2a.TaskStateCompleted)
	p.Shows("#newer", "A later task")
	p.Await("#file-3 del", "old") // what was being read stays
	p.Click("#newer a", "")
	p.Shows("main h2", "217 files changed")
	p.Click(".tabs a", "This task alone")
	p.Shows("main h2", "212 files changed")
	p.Click("summary", "Add the test data")
	p.look("changes-large")
	for p.Texts(".more-lines") != "" {
		before := p.Texts(".more-lines")
		p.Click(".more-lines", "")
		p.Until(fmt.Sprintf("%s != %q", browser.TextsOf(".more-lines"), before), "true")
	}
	p.Until(`[...document.querySelectorAll("#file-0 ins")].filter((line, i) => line.textContent == i + 1).length`, "3000")
	p.Click(".more a", "Next files")
	p.Await("#file-211 ins", "310")
}

func TestAPatchThatWasTooLargeHasItsFilesAndNothingToTake(t *testing.T) {
	t.Parallel()
	f := harness.New(t)
	s := startScene(t, f, f.FakeAgent(acpagent.Script{}).Env().With(shop(t, f), harness.Env{"ACP_MAX_FILE_BYTES": "1024"}))
	blankLines := acpagent.Shell("for name in a b c d; do yes '' | head -n 1000 >$name; done") // twice as large in a patch
	turn := s.bridge.A2A().Send(acpagent.Prompt(blankLines, acpagent.Say("Done."))).Want(a2a.TaskStateCompleted, "withheld")
	p := s.open(pathOf("/changes", "custom", "", turn.ContextID))
	p.Shows("main .notice", "too large to keep")
	p.Await(".file > summary .file-name", "a|b|c|d")
	p.Await("#file-0 .badge", "added|not kept")
	p.Await(".apply, a[download]", "")
	p.look("changes-withheld")
}

func TestTwoTriesStandSideBySide(t *testing.T) {
	t.Parallel()
	f := harness.New(t)
	same := acpagent.Shell("rm legacy.txt")
	agents := f.FakeAgents(map[string]acpagent.Script{
		"claude": {Turns: [][]acpagent.Step{{
			editCart("item.Price * item.Count"), same, acpagent.PutFile("cart_test.go", "package shop\n"),
			acpagent.Say("`Total` now multiplies by the **count**, and has a test."), acpagent.UsageUpdate(1, 9, 0.31),
		}}},
		"codex": {Turns: [][]acpagent.Step{{
			editCart("item.Subtotal()"), same, acpagent.Say("I began to move the sum into `Item`."), acpagent.Wait("fail"), acpagent.Fail(-32603, "out of credit", nil),
		}}},
	})
	s := startScene(t, f, agents.Env().With(shop(t, f)))
	const question = "The cart's total ignores quantities"
	left := s.bridge.A2AOf("claude").Send(question).Want(a2a.TaskStateCompleted)
	s.bridge.A2AOf("codex").Begin(question).UntilAnswer("began")
	p := s.open(pathOf("/conversation", "claude", "", left.ContextID))
	p.Click("#views a", "vs codex")
	p.Await("#figures .badge", "Completed|Running")
	agents["codex"].Open("fail")
	p.Await("#figures .badge", "Completed|Failed")
	p.Shows("#figures", "$0.31")
	p.Shows("#answers > :first-child .apply", string(left.TaskID))
	p.Shows("#answers > :last-child", "out of credit")
	p.Await(".compared > header", "cart.go|cart_test.go|legacy.txtthe same change")
	p.Await(".untouched", "codex left it alone")
	p.Click(".compared summary", "claude")
	p.Click(".compared summary", "codex")
	p.Await(".compared ins", "\t\tsum += item.Price * item.Count|\t\tsum += item.Subtotal()")
	p.look("compare")
}
