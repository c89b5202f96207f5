// Package unpushed describes the work in a caller's clone that its git server lacks. Package options puts it in a message.
package unpushed

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
)

// Checkout is a caller's own clone of the repository whose URL is in the option repo, as far as the
// server lacks it. Send one only to an agent whose card offers to fetch that URL.
type Checkout struct {
	// Bases are the commits that the pack builds on, and that the server must have. The newest is first.
	Bases  []string `json:"bases,omitempty"`
	Head   string   `json:"head,omitempty"`   // "" before the first commit
	Branch string   `json:"branch,omitempty"` // as refs/heads/…; "" if detached

	// The uncommitted work, as ids of trees. With the option ref there is none.
	Index     string    `json:"index,omitempty"`    // what is staged, less the paths of Conflicts and Intended
	Files     string    `json:"files,omitempty"`    // Index, with each file that `git status` lists as it is on disk
	Conflicts [3]string `json:"conflicts,omitzero"` // stages 1 to 3 of the unmerged paths
	Intended  string    `json:"intended,omitempty"` // the files of `git add --intent-to-add`
	// Operation holds MERGE_HEAD and the like, by name.
	Operation map[string]string `json:"operation,omitempty"`

	Rules  Rules    `json:"rules,omitzero"`
	Folder string   `json:"folder,omitempty"` // the one that the caller is in; "" for the top
	Nested []string `json:"nested,omitempty"` // untracked repositories, which are left out

	// Pack is a thin git pack of the objects that all this needs beyond Bases.
	Pack []byte `json:"-"`
}

// Rules are those by which the caller's git treats files, besides the ones that are committed.
type Rules struct {
	AutoCRLF         string `json:"autocrlf,omitempty"`
	EOL              string `json:"eol,omitempty"`
	Exclude          string `json:"exclude,omitempty"`    // core.excludesFile, and then info/exclude
	Attributes       string `json:"attributes,omitempty"` // info/attributes
	GlobalAttributes string `json:"globalAttributes,omitempty"`
}

// Trees lists the trees that the checkout names.
func (c *Checkout) Trees() []string {
	return slices.DeleteFunc(append([]string{c.Index, c.Files, c.Intended}, c.Conflicts[:]...), func(id string) bool { return id == "" })
}

// Fingerprint differs whenever the commit, the branch or the uncommitted work does.
func (c *Checkout) Fingerprint() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendln(nil, c.Head, c.Branch, c.Index, c.Files, c.Conflicts, c.Intended, c.Operation)))
}

// Encode returns one line of JSON, and then the pack.
func (c *Checkout) Encode() []byte {
	header, _ := json.Marshal(c) // it has only strings
	return slices.Concat(header, []byte("\n"), c.Pack)
}

// Decode reverses [Checkout.Encode], and returns nil for what is malformed. The result's ids are ids, but what
// they name, and the branch, are for git to check.
func Decode(content []byte) *Checkout {
	header, pack, _ := bytes.Cut(content, []byte("\n"))
	c := &Checkout{Pack: pack}
	if json.Unmarshal(header, c) != nil || !c.wellFormed() {
		return nil
	}
	return c
}

func (c *Checkout) wellFormed() bool {
	const maxBases, maxPathBytes = 1000, 4096
	ids := slices.Concat(c.Bases, c.Trees())
	if c.Head != "" {
		ids = append(ids, c.Head)
	}
	isOdd := func(id string) bool {
		return len(id) != 40 && len(id) != 64 || strings.Trim(id, "0123456789abcdef") != ""
	}
	return !slices.ContainsFunc(ids, isOdd) && len(c.Bases) <= maxBases && (c.Index == "") == (c.Files == "") &&
		(strings.HasPrefix(c.Branch, "refs/heads/") || c.Branch == "" && c.Head != "") &&
		len(c.Folder) <= maxPathBytes && path.Clean("/"+c.Folder) == "/"+c.Folder
}
