package store

import (
	"errors"
	"fmt"
	"os"

	"github.com/pi-loop/pi-loop/internal/jsonfile"
)

// IsDamaged reports whether err says that the loops file needs [Store.Repair].
func IsDamaged(err error) bool {
	_, ok := errors.AsType[*jsonfile.DamagedError](err)
	return ok
}

// Repair replaces a damaged loops file with its last good copy, and returns the path under which the damaged one is
// kept. It does nothing to a file that is not damaged.
func (s *Store) Repair() (kept string, err error) {
	unlock, err := s.medium.lock()
	if err != nil {
		return "", unwritable(err)
	}
	defer unlock()
	if _, err := s.load(); !IsDamaged(err) {
		return "", err
	}
	damaged, err := s.medium.read()
	if err != nil {
		return "", err
	}
	for _, spare := range s.medium.spares() {
		good, err := os.ReadFile(spare)
		if err == nil {
			_, err = decode(spare, good)
		}
		if err != nil {
			continue
		}
		if kept, err = s.medium.backUp(damaged, ".damaged"); err == nil {
			err = s.medium.write(good)
		}
		if err != nil {
			return "", unwritable(err)
		}
		return kept, nil
	}
	return "", fmt.Errorf("there is no good copy of %s; mend it by hand, or move it away to start with no loops", s.Name())
}
