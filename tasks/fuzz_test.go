package tasks

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// A new task gets an id of its own and leaves the others as they were. A file that is refused is not touched.
func FuzzFile(f *testing.F) {
	f.Add("\ufeff" + `{"nextId":1,"tasks":[{"id":"3","subject":"你好","status":"pending","later":1}],"cleared":[{"id":"4","status":"closed"}]}`)
	f.Add(`{"Tasks":[{"id":"1","blockedBy":[]}]}`)
	f.Add(`{"tasks":[null],"cleared":[]}`)
	f.Fuzz(func(t *testing.T, content string) {
		dir := t.TempDir()
		s := Open(dir, "")
		_ = os.MkdirAll(filepath.Dir(s.path), 0o700)
		if err := os.WriteFile(s.path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		before, _ := s.List()
		cleared, _ := s.Cleared()
		added, err := s.Create(Edit{Subject: "new"}, nil)
		if err != nil {
			if left, _ := os.ReadFile(s.path); string(left) != content {
				t.Errorf("a refusal changed %q to %q", content, left)
			}
			return
		}
		after, err := Open(dir, "").List()
		got, _ := json.Marshal(after)
		want, _ := json.Marshal(append(slices.Clip(before), added))
		if err != nil || string(got) != string(want) || slices.ContainsFunc(append(before, cleared...), func(old Task) bool { return old.ID == added.ID }) {
			t.Errorf("%s gave\n%s, %v; want\n%s", content, got, err, want)
		}
	})
}
