package domain

// Ref names a conversation across agents.
type Ref struct {
	Agent string
	Key
}
