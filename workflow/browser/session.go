// Package browser gives workflows a real page, in Chromium. Start with [Open].
//
// A [Session] is one tab. Its actions take turns, each has 30 seconds, and each waits for a page that it made load.
// JavaScript dialogs are accepted. A tab that the page opens is not followed, and is closed with the session.
package browser

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/pi-loop/pi-loop/workflow"
)

// limit bounds every action, and the start of a browser.
const limit = 30 * time.Second

var errClosed = errors.New("the browser session is closed")

// Options say which browser to use. The zero value starts a headless Chromium that remembers nothing.
type Options struct {
	// Program is Chromium's name or path. Empty means the first of the usual names on PATH.
	Program string
	// Profile is a folder that keeps cookies between runs. Empty means a throwaway one, removed on Close.
	Profile string
	// CDPURL is the address of a running Chrome, as http://host:port or ws://.... If it is set, nothing is started,
	// and Program and Profile are not used.
	CDPURL string
}

// A Session is a [workflow.Session] and a [workflow.Cloner]. Its methods may be called concurrently.
type Session struct {
	id      string
	browser *browser
	tab     *tab
	isClone bool

	mu      sync.Mutex
	mcpURL  string
	serving sync.WaitGroup
}

// Open returns a session at a blank page. It lasts until it is closed or ctx ends.
func Open(ctx context.Context, o Options) (*Session, error) {
	starting, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("no answer in %s", limit))
	defer cancel()
	b, err := connect(starting, o)
	if err != nil {
		return nil, err
	}
	s, err := b.newSession(starting, "browser")
	if err != nil {
		return nil, errors.Join(err, b.close())
	}
	unwatch := context.AfterFunc(ctx, func() { _ = b.close() }) // Close returns the same error
	context.AfterFunc(b.ctx, func() { unwatch() })
	return s, nil
}

// ID is "browser", or the id that a clone was given.
func (s *Session) ID() string { return s.id }

// Clone returns a new tab of the same browser, with the same cookies, at the same URL. ctx bounds only this call.
func (s *Session) Clone(ctx context.Context, id string) (workflow.Session, error) {
	var url string
	err := s.tab.act(ctx, "clone the page", func(ctx context.Context) (err error) {
		url, err = s.tab.url(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	clone, err := s.browser.newSession(ctx, id)
	if err != nil {
		return nil, err
	}
	clone.isClone = true
	if err := clone.Navigate(ctx, url); err != nil {
		return nil, errors.Join(err, clone.Close())
	}
	return clone, nil
}

// Close ends the tab, its MCP server and any action in progress. On the session that [Open] returned it also closes
// every clone, and the browser if Open started it. It may be called twice.
func (s *Session) Close() error {
	if !s.isClone {
		return s.browser.close()
	}
	s.closeTab()
	s.browser.forget(s)
	return nil
}

func (s *Session) closeTab() {
	s.tab.close()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.serving.Wait()
}
