package ops

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/pi-loop/pi-loop/internal/store"
	"github.com/pi-loop/pi-loop/loop"
	"github.com/pi-loop/pi-loop/settings"
)

// Shared returns the loops that all of the user's projects can adopt.
func (s *Service) Shared() (*Service, error) {
	shared, err := OpenStore(s.Dir, "", settings.Shared)
	if err == nil && shared.Name() == s.Store.Name() {
		err = errors.New("loopScope is shared, so this project's loops are the shared ones already")
	}
	return &Service{Dir: s.Dir, Store: shared, Ledger: s.Ledger, Now: s.Now}, err
}

// copyOf returns the definition of a loop that can stand alone in another store.
func (s *Service) copyOf(id string) (View, Values, error) {
	v, err := s.Get(id)
	if upstream, _, follows := v.Trigger.Listens().After(); follows {
		err = fmt.Errorf("loop #%s follows #%s, which means nothing in another store; move both with `pi-loop export`", v.ID, upstream)
	} else if v.Status == Broken {
		err = fmt.Errorf("loop #%s is broken: %s; mend it first", v.ID, v.StatusReason)
	}
	return v, definitionOf(v.Loop), cmp.Or(err, CheckHere(v.Loop))
}

// Promote puts a loop's definition in the shared store, unless it is there, and returns it as it is there. The loop
// here is completed, so that its history stays until it is pruned.
func (s *Service) Promote(id string) (View, error) {
	shared, err1 := s.Shared()
	v, values, err2 := s.copyOf(id)
	if err := errors.Join(err1, err2); err != nil {
		return View{}, err
	}
	others, _ := s.views(func(e store.Entry) bool {
		upstream, _, _ := e.Trigger.Listens().After()
		return upstream == v.ID && !e.Status.Ended()
	})
	if len(others) > 0 {
		return View{}, fmt.Errorf("loop #%s follows #%s, and would never fire again; change its trigger first, or share both with `pi-loop export`", others[0].ID, v.ID)
	}
	l, err := s.fromDefinition(values, s.Now())
	if err != nil {
		return View{}, fmt.Errorf("loop #%s cannot start afresh: %w", v.ID, err)
	}
	err = shared.Store.Update(func(tx *store.Tx) (err error) {
		for _, e := range tx.Entries() {
			if e.Broken == nil && maps.Equal(definitionOf(e.Loop), definitionOf(l)) {
				l.ID = e.ID
				return nil
			}
		}
		l, err = tx.Add(l)
		return err
	})
	if err == nil {
		_, err = s.change(v.ID, func(_ *store.Tx, local *loop.Loop, _ time.Time) error {
			local.Status, local.PausedBy, local.StatusReason = loop.Completed, "", "it was promoted to shared loop #"+l.ID
			return nil
		})
	}
	if err != nil {
		return View{}, err
	}
	return shared.Get(l.ID)
}

// Adopt makes a new loop from a shared one, which stays, and binds it to the session or the daemon.
func (s *Service) Adopt(id string) (View, error) {
	shared, err := s.Shared()
	if err != nil {
		return View{}, err
	}
	_, values, err := shared.copyOf(id)
	if err != nil {
		return View{}, fmt.Errorf("in the shared store, %w", err)
	}
	now := s.Now()
	l, err := s.fromDefinition(values, now)
	if err != nil {
		return View{}, fmt.Errorf("shared loop #%s cannot run in this project: %w", ID(id), err)
	}
	err = s.Store.Update(func(tx *store.Tx) (err error) {
		if err = s.admit(tx, now); err == nil {
			l, err = tx.Add(l)
		}
		return err
	})
	if err != nil {
		return View{}, err
	}
	return s.place(l, false)
}

// SharedLine is a loop as the list of shared ones shows it, where its state in a session means nothing.
func (v View) SharedLine() string {
	row := v.Row()
	row.Status, row.State, row.Last, row.FiredAt = loop.Active, "", "", time.Time{}
	if v.Status == Broken {
		row.Status, row.State = Broken, v.StatusReason
	}
	return strings.Replace(row.Line(v.At, 200), "[active] ", "", 1)
}
