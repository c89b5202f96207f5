package state

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// checkoutLifetime is as long as acpbridge keeps an unused conversation by default.
const checkoutLifetime = 30 * 24 * time.Hour

// Checkout is the clone on this machine that a conversation was sent.
type Checkout struct {
	Path string `json:"path"`
	URL  string `json:"url"`
	Ref  string `json:"ref,omitempty"`
}

// Checkouts is a folder with a file for each such conversation, so that an update need not name the clone again.
type Checkouts string

func (c Checkouts) path(agent, contextID string) string {
	return filepath.Join(string(c), fmt.Sprintf("%x.json", sha256.Sum256([]byte(agent+"\x00"+contextID))))
}

// Put stores a conversation's checkout.
func (c Checkouts) Put(agent, contextID string, checkout Checkout) error {
	pruneFolder(string(c), checkoutLifetime)
	return writeWhole(c.path(agent, contextID), os.Rename, func(file *os.File) error { return json.NewEncoder(file).Encode(checkout) })
}

// Get returns the zero value for a conversation that has none.
func (c Checkouts) Get(agent, contextID string) (checkout Checkout) {
	content, _ := os.ReadFile(c.path(agent, contextID))
	if json.Unmarshal(content, &checkout) != nil {
		return Checkout{}
	}
	return checkout
}
