package upgrade_test

import (
	"archive/zip"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

// The fixture is what acpbridge of commit 612c1d0 left behind in record. To make it again, build that commit's
// acpbridge and fake-acp-agent into a folder, and:
//
//	go test ./e2e/upgrade -released /that/folder
const fixture = "testdata/schema-1.zip"

var released = flag.String("released", "", "the folder of the released programs, with which to record "+fixture)

// record has the released program hold a conversation of each kind, all in one state folder.
func record(t *testing.T) {
	current := harness.Program(t, "acpbridge")
	t.Setenv("AMBASSY_BIN", *released)
	in := newInstallation(t)
	shell(t, in.root, `mkdir cwd repo; cd repo; git init -q --template=; echo original >a.txt; git add .
		git -c user.name=Test -c user.email=test@localhost -c maintenance.auto=false commit -qm first`)
	var bridge *harness.Service
	for _, kind := range []string{"clone", "cwd", "scratch"} {
		bridge = in.Start("acpbridge", in.env(kind))
		client := in.dial(bridge)
		client.Send("plum "+acpagent.Prompt(
			acpagent.Usage(acpagent.Tokens{Input: 10, Output: 5}), acpagent.Say("Done."),
			acpagent.PutFile("a.txt", "one\n"), acpagent.PutFile("b.txt", "kept\n"), acpagent.PutBytes("c.bin", []byte{0, 255}),
		), harness.InContext(kind), harness.WithParts(&a2a.Part{Content: a2a.Raw("attached"), Filename: "spec.txt"})).Want(a2a.TaskStateCompleted)

		parked := client.Send(acpagent.Prompt(acpagent.Say("Before."), acpagent.Ask("Which colour?", "red", "green")),
			harness.InContext(kind)).Want(a2a.TaskStateInputRequired)
		_, err := client.CreateTaskPushConfig(harness.Context(t), &a2a.PushConfig{TaskID: parked.TaskID, ID: "hook", URL: in.webhook.URL, Token: kind})
		must(t, err)
		bridge.Stop()
	}
	bridge.Restart()
	must(t, os.WriteFile(filepath.Join(in.root, "shown.json"), in.shown(bridge), 0o600))
	bridge.Stop()
	must(t, os.Remove(filepath.Join(in.state(), "reserve"))) // two megabytes of noise, which a start makes again
	in.pack()

	equal(t, "the exit code of a command that migrates", in.Run(current, in.env("scratch"), "prune").Code, 0)
	before := shell(t, in.state(), "cksum acpbridge.db")
	if refusal := in.Run("acpbridge", in.env("scratch")); refusal.Code == 0 || !strings.Contains(refusal.Stderr, "this acpbridge knows only 1") {
		t.Errorf("given a migrated database, the released program ended with %+v", refusal)
	}
	equal(t, "the database that it refused", shell(t, in.state(), "cksum acpbridge.db"), before)
}

// The fixture has these for the installation's folder and the webhook's address. Each is as long as what it stands
// for, so that it can be replaced in the bytes of the database.
var rootMark, webhookMark = "/" + strings.Repeat("@", 159), "127.0.0.1:@@@@@"

func (in *installation) pack() {
	file, err := os.Create(fixture)
	must(in.t, err)
	defer file.Close()
	archive, marks := zip.NewWriter(file), strings.NewReplacer(in.root, rootMark, in.webhookHost(), webhookMark)
	must(in.t, fs.WalkDir(os.DirFS(in.root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case entry.IsDir():
			_, err := archive.Create(name + "/")
			return err
		}
		content, err := os.ReadFile(filepath.Join(in.root, name))
		must(in.t, err)
		marked := marks.Replace(string(content))
		if strings.Contains(marked, filepath.Base(in.Dir)) {
			in.t.Errorf("%s still names a folder of this run", name)
		}
		member, err := archive.Create(name)
		must(in.t, err)
		_, err = member.Write([]byte(marked))
		return err
	}))
	must(in.t, archive.Close())
}

func (in *installation) unpack() {
	archive, err := zip.OpenReader(fixture)
	must(in.t, err)
	defer archive.Close()
	marks := strings.NewReplacer(rootMark, in.root, webhookMark, in.webhookHost())
	for _, member := range archive.File {
		path := filepath.Join(in.root, member.Name)
		if member.Mode().IsDir() {
			must(in.t, os.Mkdir(path, 0o700))
			continue
		}
		content, err := fs.ReadFile(archive, member.Name)
		must(in.t, err)
		must(in.t, os.WriteFile(path, []byte(marks.Replace(string(content))), 0o600))
	}
}
