//go:build unix

package browser

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pi-loop/pi-loop/e2e/pitest"
	"github.com/pi-loop/pi-loop/workflow"
)

var (
	_ workflow.Session = (*Session)(nil)
	_ workflow.Cloner  = (*Session)(nil)
)

// shared is the browser that most tests take a tab of.
var shared struct {
	once    sync.Once
	session *Session
	err     error
}

func TestMain(m *testing.M) {
	if program := os.Getenv("HOLD_BROWSER"); program != "" {
		holdBrowser(program)
	}
	m.Run()
	if shared.session != nil {
		shared.session.Close()
	}
}

func script(t *testing.T, body string) string {
	path := filepath.Join(t.TempDir(), "chromium")
	check(t, os.WriteFile(path, []byte("#!/bin/sh\n"+body+"\n"), 0o700))
	return path
}

// chromium returns a real Chromium that can reach loopback only.
func chromium(t *testing.T, flags ...string) string {
	program, err := pitest.Tool("../..", "chromium")
	if err != nil && os.Getenv("CI") != "" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip("skipped: ", err)
	}
	return script(t, fmt.Sprintf(`exec '%s' --no-proxy-server --host-resolver-rules='MAP * ~NOTFOUND, EXCLUDE 127.0.0.1' %s "$@"`,
		program, strings.Join(flags, " ")))
}

// site serves testdata/page.html, and returns its URL.
func site(t *testing.T) string {
	mux := http.NewServeMux()
	mux.HandleFunc("/{$}", func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, "testdata/page.html") })
	mux.HandleFunc("/next", func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(100 * time.Millisecond) // long enough for a hasty action to find the old page
		fmt.Fprint(w, `<title>Next</title><button onclick="document.title = 'Saved'">Save</button>`)
	})
	mux.HandleFunc("/empty", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	mux.HandleFunc("/hang", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL + "/"
}

// visit returns a tab of the shared browser at a new site.
func visit(t *testing.T) (s *Session, url string) {
	program := chromium(t)
	shared.once.Do(func() { shared.session, shared.err = Open(context.Background(), Options{Program: program}) })
	check(t, shared.err)
	url = site(t)
	s = clone(t, shared.session)
	check(t, s.Navigate(t.Context(), url))
	return s, url
}

func open(t *testing.T, o Options) *Session {
	t.Helper()
	s, err := Open(t.Context(), o)
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func clone(t *testing.T, s *Session) *Session {
	t.Helper()
	c, err := s.Clone(t.Context(), "copy")
	check(t, err)
	t.Cleanup(func() { check(t, c.Close()) })
	return c.(*Session)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	wantParts(t, fmt.Sprint(err), parts...)
}

func wantParts(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("want %q in: %s", part, got)
		}
	}
}

// wantValue compares an expression with JSON.
func wantValue(t *testing.T, s *Session, expression, want string) {
	t.Helper()
	got, err := s.evaluate(t.Context(), "() => "+expression)
	check(t, err)
	wantParts(t, got, ">"+want+"<")
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(limit); !holds(); time.Sleep(pollInterval) {
		if time.Now().After(deadline) {
			t.Fatal("never true: ", what)
		}
	}
}
