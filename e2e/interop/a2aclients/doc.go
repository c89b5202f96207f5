// Package a2aclients drives both agents with the official JavaScript clients.
// Its tests need Node and the build tag interop: run them with make test-interop.
package a2aclients
