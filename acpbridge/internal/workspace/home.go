package workspace

// Removable returns the folder that [Manager.Remove] would delete, if there is one.
func (m *Manager) Removable(name string) (dir string, ok bool) {
	dir, err := m.parent.Find(name)
	return dir, err == nil && !m.holdsSource(name)
}
