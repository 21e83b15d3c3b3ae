package loopfile

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

// head takes three lines, so that the first step is on line 4.
const head = "---\nname: t\n---\n"

// write puts files, given as name and content in turn, into a new working directory.
func write(t *testing.T, files ...string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for i := 0; i < len(files); i += 2 {
		if err := errors.Join(os.MkdirAll(filepath.Dir(files[i]), 0o700), os.WriteFile(files[i], []byte(files[i+1]), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
}

func mustLoad(t *testing.T, path string, hostActions ...string) *File {
	t.Helper()
	f, err := Load(path, hostActions...)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func problems(t *testing.T, path string) []Problem {
	t.Helper()
	_, err := Load(path)
	refused, ok := errors.AsType[*Error](err)
	if !ok {
		t.Fatalf("%s gave %v, want it refused", path, err)
	}
	return refused.Problems
}

// match wants one finding for each pattern, in order. A pattern's parts, between "…", must all occur.
func match(t *testing.T, got []Problem, patterns ...string) {
	t.Helper()
	if len(got) != len(patterns) {
		t.Fatalf("got %.300q, want %q", got, patterns)
	}
	for i, pattern := range patterns {
		for part := range strings.SplitSeq(pattern, "…") {
			if !strings.Contains(filepath.ToSlash(got[i].String()), part) {
				t.Errorf("%s\nlacks %q", got[i], part)
			}
		}
	}
}

func equal(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %#v\nwant %#v", got, want)
	}
}
