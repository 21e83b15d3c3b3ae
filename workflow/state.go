package workflow

import (
	"maps"
	"sync"
)

// A layer holds what one step has written, over the layer of the step that contains it. It is merged down only when
// the step ends, which is why the writes of an interrupted step leave no trace.
type layer struct {
	below *layer

	mu     sync.RWMutex
	values map[string]stored
}

func (l *layer) get(key string) (stored, bool) {
	for ; l != nil; l = l.below {
		l.mu.RLock()
		v, ok := l.values[key]
		l.mu.RUnlock()
		if ok {
			return v, true
		}
	}
	return stored{}, false
}

func (l *layer) merge(values map[string]stored) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.values == nil {
		l.values = map[string]stored{}
	}
	maps.Copy(l.values, values)
}

func (l *layer) set(key string, v stored) { l.merge(map[string]stored{key: v}) }

// own returns this layer's writes alone.
func (l *layer) own() map[string]stored {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return maps.Clone(l.values)
}

// all returns the state as it is seen from this layer.
func (l *layer) all() map[string]stored {
	if l == nil {
		return nil
	}
	return overlaid(l.below.all(), l.own())
}

// overlaid joins maps into a new one, in which the later win.
func overlaid(sets ...map[string]stored) map[string]stored {
	joined := map[string]stored{}
	for _, set := range sets {
		maps.Copy(joined, set)
	}
	return joined
}

func exported(values map[string]stored) map[string]Value {
	out := make(map[string]Value, len(values))
	for key, v := range values {
		out[key] = Value(v)
	}
	return out
}
