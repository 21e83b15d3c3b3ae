package store

import (
	"strings"

	"github.com/pi-loop/pi-loop/loop"
)

// WithInstances gives the store a second part, in memory, for the loops that end with this process. They are
// read and changed like any other, in the same transactions, and no other process sees them.
func (s *Store) WithInstances() {
	s.instances = Memory()
	s.instances.prefix = loop.InstancePrefix
}

// home returns the part that keeps the loop with this id.
func (s *Store) home(id string) *Store {
	if s.instances != nil && strings.HasPrefix(id, loop.InstancePrefix) {
		return s.instances
	}
	return s
}

func (tx *Tx) home(id string) *Tx {
	if tx.instances != nil && strings.HasPrefix(id, loop.InstancePrefix) {
		return tx.instances
	}
	return tx
}

// parts lists the transactions on the store's parts.
func (tx *Tx) parts() []*Tx {
	if tx.instances == nil {
		return []*Tx{tx}
	}
	return []*Tx{tx, tx.instances}
}
