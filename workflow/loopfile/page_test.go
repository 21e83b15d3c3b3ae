package loopfile

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pi-loop/pi-loop/e2e/pitest"
	"github.com/pi-loop/pi-loop/workflow"
)

// installed is called before the test leaves the package's folder.
func installed(t *testing.T, name string) string {
	path, err := pitest.Tool("../..", name)
	if err != nil && os.Getenv("CI") != "" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip("skipped: ", err)
	}
	return path
}

func TestTheSixActionsInRealChromium(t *testing.T) {
	chromium := installed(t, "chromium")
	var searches pitest.Log[string]
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery != "" {
			searches.Add(r.URL.RawQuery)
		}
		_, _ = io.WriteString(w, `<!doctype html><body style="height:3000px" onscroll="onscroll=null; fetch('?scrolled')"><form><label>Find <input name=q></label></form>`)
	}))
	defer site.Close()
	tr := newTrial(t, file("browserProfile: {{who}}", `## open
action: navigate
url: "{{site}}"
## focus
action: click
text: Find
## enter
action: type
text: "{{who}} <b>"
## submit
action: key
key: Enter
## down
action: scroll
## picture
action: screenshot
## look
action: pi
prompt: "{{picture}}"
tools: []
screenshot: true
`))
	tr.Browser, tr.Vars = filepath.Join(t.TempDir(), "chromium"), map[string]any{"site": site.URL, "who": "../ada"}
	script := fmt.Sprintf("#!/bin/sh\nexec %q --no-proxy-server --host-resolver-rules='MAP * ~NOTFOUND, EXCLUDE 127.0.0.1' \"$@\"", chromium)
	equal(t, os.WriteFile(tr.Browser, []byte(script), 0o700), nil)
	tr.run("", "is not a name")
	tr.Vars["who"] = "ada"
	result, job := tr.run(workflow.Completed), tr.jobs[0]
	equal(t, searches.All(), []string{"q=ada+%3Cb%3E", "scrolled"})
	profile, _ := os.ReadDir(os.Getenv("HOME") + "/.loopdeloop/profiles/ada")
	const jpeg = "\xff\xd8"
	if !bytes.HasPrefix(result.State["picture"].Bytes, []byte(jpeg)) || !strings.HasPrefix(read(job.Folder+"/page.jpg"), jpeg) || len(profile) == 0 {
		t.Errorf("a picture or the profile is missing: %v", profile)
	}
	contains(t, job.Prompt, "[binary ", job.Folder+"/page.jpg")
	equal(t, []any{job.Tools, job.Servers[0].Name}, []any{[]string{"mcp__browser"}, "browser"})
}
