// Package mcpclients tests mcpbridge against programs that others wrote: the
// official TypeScript MCP client, the MCP conformance suite, and agents built on
// the official JavaScript A2A SDK. Run it with "make test-interop".
package mcpclients
