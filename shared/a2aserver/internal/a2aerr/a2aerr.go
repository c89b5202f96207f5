// Package a2aerr builds the errors that a caller is told.
package a2aerr

import (
	"fmt"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/safetext"
)

// New makes an error that each binding sends under the code of kind.
func New(kind error, format string, args ...any) error {
	return a2a.NewError(kind, fmt.Sprintf(format, args...))
}

// Quote shows a caller's own text back to it.
func Quote(text string) string { return fmt.Sprintf("%q", safetext.Shorten(text, 100)) }
