package loopfile

import "strings"

const nameCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

func isName(s string) bool { return s != "" && strings.TrimLeft(s, nameCharacters) == "" }

// references returns the name of each {{name}} in s.
func references(s string) (names []string) {
	for {
		_, after, found := strings.Cut(s, "{{")
		if !found {
			return names
		}
		after = strings.TrimLeft(after, "{")
		if s = strings.TrimLeft(after, nameCharacters); len(s) < len(after) && strings.HasPrefix(s, "}}") {
			names = append(names, after[:len(after)-len(s)])
		}
	}
}

// references returns those in all the text of a value.
func (n *node) references() []string {
	names := references(n.text)
	for _, item := range n.items {
		names = append(names, item.references()...)
	}
	for _, p := range n.pairs {
		names = append(names, p.value.references()...)
	}
	return names
}
