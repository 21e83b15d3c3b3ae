package ops

import (
	"errors"
	"fmt"
	"strings"

	"github.com/pi-loop/pi-loop/internal/store"
	"github.com/pi-loop/pi-loop/loop"
)

// checkChain refuses a loop that follows one which is not there, or that would end up following itself.
func checkChain(tx *store.Tx, l loop.Loop) error {
	first, _, follows := l.Trigger.Listens().After()
	if !follows {
		return nil
	} else if l.InstanceID != "" {
		return InputError{Err: errors.New("only a stored loop can follow another; make it with /loop")}
	} else if upstream, ok := tx.Get(first); !ok {
		return InputError{Err: fmt.Errorf("after:%s: %w", first, notFound(first))}
	} else if err := CheckHere(upstream.Loop); err != nil {
		return InputError{Err: fmt.Errorf("after:%s: %w", first, err)}
	}
	chain := []string{"#" + l.ID}
	for id := first; follows && len(chain) <= len(tx.Entries()); { // a file that was edited by hand may have a cycle of its own
		if chain = append(chain, "#"+id); id == l.ID {
			return InputError{Err: fmt.Errorf("that would make a cycle, %s, which never ends; give one of them another trigger", strings.Join(chain, " after "))}
		}
		upstream, _ := tx.Get(id)
		id, _, follows = upstream.Trigger.Listens().After()
	}
	return nil
}
