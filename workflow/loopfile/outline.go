package loopfile

import "iter"

// Outline yields the name and the action of each top-level step, in order.
func (f *File) Outline() iter.Seq2[string, string] {
	return func(yield func(name, action string) bool) {
		for _, s := range f.docs[0].steps {
			if !yield(s.name, s.action) {
				return
			}
		}
	}
}
