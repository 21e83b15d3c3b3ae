package loopfile

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func FuzzRead(f *testing.F) {
	for files := cases(f); len(files) > 0; files = files[2:] {
		f.Add(files[1])
	}
	f.Add(head + "## a\naction: shell\nrun: &r !!str x\nenv: &e {A: *r}\n<<: [*e]\n? k\n: >-\n  v\n")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, source string) {
		if !utf8.ValidString(source) || strings.ContainsAny(source, "\r\x00") || strings.Contains(source, "loop:") && strings.Contains(source, "/") {
			return // readText lets none of the first through, and a child's path stays in the empty folder
		}
		l, doc := newLoader([]string{"host"}), &document{path: filepath.Join(dir, "a.loop")}
		reader{l, doc}.read(source, 0)
		for p := range l.problems {
			if p.Line < 1 || p.Line > strings.Count(source, "\n")+1 || strings.ContainsFunc(p.String(), unicode.IsControl) {
				t.Errorf("%q is outside the file, or not plain text", p)
			}
		}
		if len(l.problems) > 0 {
			return
		}
		if d := (&File{docs: []*document{doc}}).Describe(); d.Name == "" || len(d.StepNames) == 0 {
			t.Errorf("accepted as %+v", d)
		}
		if vars := (&node{kind: mapKind, pairs: doc.vars}).String(); !json.Valid([]byte(vars)) {
			t.Errorf("the variables are not JSON: %s", vars)
		}
	})
}
