package loopfile

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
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

func FuzzSubstitute(f *testing.F) {
	f.Add("{{a}}{{{b-1}}} {{ a }} {{none}} {{имя}} {{a", "{{a}}")
	reference := regexp.MustCompile(`\{\{[\w-]+\}\}`)
	f.Fuzz(func(t *testing.T, source, value string) {
		valueOf := func(name string) (string, bool) { return name + value, len(name)%2 == 1 }
		var names []string
		want := reference.ReplaceAllStringFunc(source, func(ref string) string {
			names = append(names, strings.Trim(ref, "{}"))
			if filled, ok := valueOf(names[len(names)-1]); ok {
				return filled
			}
			return ref
		})
		if got := substitute(source, valueOf); got != want || !slices.Equal(references(source), names) {
			t.Errorf("%q gave %q and %q; want %q and %q", source, got, references(source), want, names)
		}
	})
}

// The last RESULT line decides, and is all that is taken out.
func FuzzCutResult(f *testing.F) {
	f.Add("RESULT: ok\r\nГотово", "no disk", uint8(0))
	f.Add("", "没有空间", uint8(1))
	f.Add("a", "x", uint8(2))
	f.Fuzz(func(t *testing.T, said, why string, form uint8) {
		why = "it " + strings.ReplaceAll(why, "\n", " ") + "."
		reply := said + "\n" + fmt.Sprintf([]string{"RESULT: failed — %s", "**Result:** FAILED: %s\r\n", "`RESULT: failed - %s`\n\n"}[form%3], why)
		if answer, result, reason := cutResult(reply); answer != strings.TrimSpace(said) || result != "failed" || reason != why {
			t.Errorf("%q gave %q, %q, %q", reply, answer, result, reason)
		}
	})
}
