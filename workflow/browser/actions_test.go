//go:build unix

package browser

import (
	"bytes"
	"context"
	"errors"
	"image/jpeg"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pi-loop/pi-loop/workflow"
)

func TestInput(t *testing.T) {
	t.Parallel()
	s, _ := visit(t)
	ctx := t.Context()
	for _, target := range []workflow.Click{
		{Selector: "#all", Text: "Save"}, {Text: "Save"}, {Text: "save a"}, {X: 620, Y: 20, Button: "middle"},
		{Selector: `[title='a"b']`}, {Text: "\"); alert(`1`) \\ //"}, {Selector: "#far", Button: "right"},
	} {
		check(t, s.Click(ctx, target))
	}
	wantValue(t, s, "seen.join()", `"all:0,save:0,all:0,corner:1,odd:0,odd:0,far:2"`)

	check(t, s.Click(ctx, workflow.Click{Text: "Query"}))
	check(t, s.Type(ctx, "old"))
	check(t, s.Key(ctx, "ControlOrMeta+a"))
	check(t, s.Type(ctx, `ą "日本"`))
	for _, key := range []string{"x", "Backspace", "Shift+KeyB", "+", "Space", "ą", "Home", "1", "Tab"} {
		check(t, s.Key(ctx, key))
	}
	wantValue(t, s, "[document.forms[0].q.value, document.activeElement.type]", `["1ą \"日本\"B+ ą","password"]`)

	wantValue(t, s, "void scrollTo(0, 0)", "null")
	check(t, s.Scroll(ctx, workflow.Scroll{DeltaY: 300}))
	wantValue(t, s, "scrollY", "300")
	image, err := s.Screenshot(ctx)
	check(t, err)
	_, err = jpeg.DecodeConfig(bytes.NewReader(image))
	check(t, err)
}

func TestNextActionFindsTheNewPage(t *testing.T) {
	t.Parallel()
	s, url := visit(t)
	ctx := t.Context()
	for _, leave := range []func() error{
		func() error { return s.Click(ctx, workflow.Click{Text: "Next"}) },
		func() error { return s.Click(ctx, workflow.Click{Text: "Leave"}) },
		func() error { return errors.Join(s.Click(ctx, workflow.Click{Text: "Query"}), s.Key(ctx, "Enter")) },
	} {
		check(t, leave())
		check(t, s.Click(ctx, workflow.Click{Text: "Save"}))
		wantValue(t, s, "document.title", `"Saved"`)
		check(t, s.Navigate(ctx, url))
	}
	for _, stays := range []string{"Nowhere", "Part", "Apart"} {
		check(t, s.Click(ctx, workflow.Click{Text: stays}))
	}
	wantValue(t, s, "document.title + location.hash", `"Shop#part"`)
}

func TestDialogsAreAccepted(t *testing.T) {
	t.Parallel()
	s, url := visit(t)
	check(t, s.Click(t.Context(), workflow.Click{Text: "Ask"}))
	wantValue(t, s, "seen.slice(1)", `[true,"default"]`)
	check(t, s.Click(t.Context(), workflow.Click{Text: "Pop"}))
	wantValue(t, s, "seen.at(-1)", `"answered"`)
	wantValue(t, s, "void (onbeforeunload = (e) => e.preventDefault())", "null")
	check(t, s.Navigate(t.Context(), url+"next"))
}

func TestFailuresSayWhy(t *testing.T) {
	s, url := visit(t)
	ctx := t.Context()
	wantError(t, s.Key(ctx, "Entr"), "did you mean Enter?")
	wantError(t, s.Key(ctx, "ctrl+a"), "did you mean Control?")
	wantError(t, s.Key(ctx, ""), "such as Enter")
	wantError(t, s.Click(ctx, workflow.Click{Button: "third"}), "left, middle or right")
	wantError(t, s.Click(ctx, workflow.Click{Selector: "a["}), "not a valid CSS selector")
	wantError(t, s.Navigate(ctx, "localhost/x"), "https://")

	brief, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	var waiting sync.WaitGroup
	for want, target := range map[string]workflow.Click{
		`"#none": no element matches`: {Selector: "#none"}, `"Absent": no visible element`: {Text: "Absent"},
		"not visible": {Selector: "[hidden]"}, "disabled": {Text: "Off"}, "covered by span#veil": {Text: "Under"},
	} {
		waiting.Go(func() { wantError(t, s.Click(brief, target), want, "deadline exceeded") })
	}
	wantError(t, s.Type(brief, "x"), "no text field has the focus")
	waiting.Wait()

	brief, cancel = context.WithTimeout(ctx, 200*time.Millisecond)
	defer cancel()
	if err := s.Navigate(brief, url+"hang"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a page that never comes gave %v", err)
	}
	wantValue(t, s, "document.title", `"Shop"`)
	wantError(t, s.Navigate(ctx, strings.Replace(url, "http", "https", 1)), "net::ERR_SSL")
}

func TestWaitingClickLetsOthersAct(t *testing.T) {
	t.Parallel()
	s, _ := visit(t)
	clicked := make(chan error)
	go func() { clicked <- s.Click(t.Context(), workflow.Click{Text: "Under"}) }()
	wantValue(t, s, "veil.remove()", "null")
	check(t, <-clicked)

	go func() { clicked <- s.Click(t.Context(), workflow.Click{Text: "Absent"}) }()
	check(t, s.Close())
	wantError(t, <-clicked, "session is closed")
}

func TestClone(t *testing.T) {
	t.Parallel()
	s, url := visit(t)
	wantValue(t, s, `void (document.cookie = "clone=1")`, "null")
	c := clone(t, s)
	wantValue(t, c, "[location.href, document.cookie]", `["`+url+`","clone=1"]`)
	check(t, s.Close())
	wantValue(t, c, "document.title", `"Shop"`)
}
