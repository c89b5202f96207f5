// Package agents holds revisor and acpbridge, as built, to the same A2A cycle.
package agents
