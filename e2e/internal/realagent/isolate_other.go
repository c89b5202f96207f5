//go:build !linux

package realagent

import "errors"

// Isolate fails: there are no network namespaces here.
func Isolate() error {
	return errors.New("the real adapters are run only in a network namespace, which needs Linux")
}
