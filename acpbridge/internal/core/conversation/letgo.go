package conversation

import (
	"context"

	"github.com/ambassy/ambassy/acpbridge/internal/core/pool"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

// This file is for a replica, whose conversations can go on at another.

// Has reports whether a conversation has a task or an adapter here.
func (m *Manager) Has(key domain.Key) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.conversations[key] != nil
}

// LetGo does for one conversation what Close does for all, and then forgets it. No task may be submitted
// to it meanwhile. lease ends if the conversation is no longer this replica's, and nothing can be saved.
func (m *Manager) LetGo(lease context.Context, key domain.Key) {
	tasks, _ := m.running(key)
	for _, t := range tasks {
		t.Stop(pool.ErrShutdown)
	}
	for _, t := range tasks {
		<-t.finished.raised
	}
	if _, instance := m.running(key); instance != nil {
		instance.Evict("handover")
		<-instance.Stopped()
	}
	m.change(key, func(c *conversation) {
		c.queue, c.asking, c.instance = nil, "", nil
		for _, t := range tasks {
			delete(m.tasks, t.id)
		}
	})
	m.releaseFiles(lease, key)
}

// Abandon hurries a LetGo whose lease is lost: the agent is killed, and each task is left without an ending.
func (m *Manager) Abandon(key domain.Key) {
	tasks, instance := m.running(key)
	for _, t := range tasks {
		t.abandoned.Store(true)
		t.Stop(pool.ErrShutdown)
	}
	if instance != nil {
		instance.Kill("lease")
	}
	if files := m.filesOf(key); files != nil {
		files.abandon()
	}
}

func (m *Manager) running(key domain.Key) (tasks []*Task, instance *pool.Instance) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, t := range m.tasks {
		if t.key == key {
			tasks = append(tasks, t)
		}
	}
	if c := m.conversations[key]; c != nil {
		instance = c.instance
	}
	return tasks, instance
}
