// Package limits checks that a sandbox is held to its limits on memory, processes, disk
// and system calls. Each hog is small and ends by itself, so a limit that fails harms nothing.
package limits
