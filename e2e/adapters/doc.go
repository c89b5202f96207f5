// Package adapters drives the real ACP adapters through the built bridges, against the
// fake model. Its tests have the build tag "adapters"; `make test-adapters` installs
// the pinned packages and runs them.
package adapters
