// Package mcp tests the built mcpbridge: its two transports, its guards, its
// shutdown and its shell commands.
package mcp
