package sandbox

import "sync"

// Map gives each context id a workspace of its own, for as long as the process lives. The id is only
// ever a key, so any string will do. A Map is safe for concurrent use, and grows until [Map.Remove] is called.
type Map struct {
	parent *Parent

	mu    sync.Mutex
	names map[string]string
}

// NewMap returns an empty map whose workspaces are made under parent.
func NewMap(parent *Parent) *Map {
	return &Map{parent: parent, names: map[string]string{}}
}

// Dir returns the context's workspace: made at the first call, and checked by [Parent.Find] at later ones.
func (m *Map) Dir(contextID string) (string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if name, ok := m.names[contextID]; ok {
		return m.parent.Find(name)
	}
	name, dir, err := m.parent.Create()
	if err != nil {
		return "", err
	}
	m.names[contextID] = name
	return dir, nil
}

// Remove deletes the context's workspace, if it has one, and forgets the context.
func (m *Map) Remove(contextID string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	name, ok := m.names[contextID]
	if !ok {
		return nil
	}
	if err := m.parent.Remove(name); err != nil {
		return err
	}
	delete(m.names, contextID)
	return nil
}
