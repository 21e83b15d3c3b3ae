package loomi

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pi-loop/pi-loop/e2e/pitest"
)

func (r rig) withMemory() {
	script, err := os.ReadFile("testdata/memory.cjs")
	r.must(err)
	r.save("../skill/scripts/openloomi-memory.cjs", string(script))
	r.program("node", `exec "`+node+`" "$@"`)
	r.t.Setenv("OPENLOOMI_MEMORY_DIR", r.path("../skill"))
}

func (r rig) memoryCalls(part string) int {
	return strings.Count(r.file("../skill/scripts/calls"), part)
}

func sorted(list []string) []string { return slices.Sorted(slices.Values(list)) }

func TestMemoryIsAskedOnceForEachSender(t *testing.T) {
	r := newRig(t)
	r.withMemory()
	r.set("enableSources.openloomi", false)
	from := func(sender string) string { return fmt.Sprintf(`{"from":%q,"subject":"please"}`, sender) }
	event := func(id string) string {
		return `{"type":"calendar_event","payload":{"title":"Weekly","eventId":"` + id + `"}}`
	}
	lines := []string{from("OPS@example.com"), from("al@example.com"), from("--directory=x@example.com"), from("noreply@example.com"), event("a"), event("b"), event("c")}
	for n := range batchSize {
		lines = append(lines, mail(n))
	}
	report := r.tick(lines...)
	r.equal(report.Errors, "[]")
	r.equal([]float64{report.Decisions[0].Confidence, report.Decisions[1].Confidence, report.Decisions[batchSize].Confidence}, "[0.85 0.6 0.85]")
	r.contains(report.Decisions[0].Details(), "memory refs: people/ops.md")
	r.equal([]int{r.memoryCalls("search-memory"), r.memoryCalls(`"--directory=x`), r.memoryCalls("noreply")}, "[3 0 0]")
	r.equal([]int{r.memoryCalls(`"# al@example.com`), r.memoryCalls(`"# ops@`), r.memoryCalls(`"# Weekly`)}, "[1 0 1]")

	r.set("memoryWrites", false)
	r.tick(from("new@example.com"))
	r.equal(r.memoryCalls(`"# new@`), "0")

	t.Setenv("MEMORY_DOWN", "1")
	report = r.tick(mail("late"))
	r.equal([]any{report.Errors, report.Decisions[0].Confidence}, "[[memory: search-memory: Unauthorized] 0.6]")
}

func TestInsightsStandInForWhatComposioLacks(t *testing.T) {
	r := newRig(t)
	r.withMemory()
	r.program("composio", `case $2 in SLACK*) echo '{"data":{"messages":[]}}' ;; *) echo '{"successful":false,"error":"ToolRouterV2_NoActiveConnection"}' ;; esac`)
	report := r.tick()
	r.equal([]any{sorted(titles(report.Decisions)), report.Errors}, "[[Reply on telegram to Support Reply: Please sign] []]")
	r.equal(report.Decisions[0].Fields().Get("context.insight_refs"), "[i1]")
	r.program("composio", "exit 1")
	r.equal(titles(r.tick().Decisions), "[hello]")
}

func TestComposio(t *testing.T) {
	r := newRig(t)
	r.save("../spilled.json", `{"successful":true,"data":{"messages":[
		{"messageId":"m1","sender":"Ops <ops@example.com>","subject":"Lunch","messageText":"can you come","labelIds":["INBOX"]},
		{"messageId":"m2","sender":"shop@example.com","labelIds":["CATEGORY_PROMOTIONS"]}]}}`)
	r.program("composio", `echo "$*" >> "$HOME/calls"
case "$1 $2" in
"execute GMAIL_FETCH_EMAILS") echo '{"successful":true,"storedInFile":true,"outputFilePath":"'$HOME'/spilled.json"}' ;;
"execute GOOGLECALENDAR_EVENTS_LIST") echo '{"data":{"items":[
	{"id":"e1","summary":"Sync","attendees":[{"self":true,"responseStatus":"needsAction"}]},
	{"id":"e2","attendees":[{"responseStatus":"needsAction"},{"self":true,"responseStatus":"accepted"}]}]}}' ;;
"execute GITHUB_LIST_NOTIFICATIONS") echo '[{"id":"9","reason":"review_requested","repository":{"full_name":"a/b"},
	"subject":{"type":"PullRequest","title":"Fix","url":"https://api.example.com/repos/a/b/pulls/5"}}]' ;;
"execute SLACK_LIST_MESSAGES") echo '{"successful":false,"error":"rate limited"}' ;;
"execute STRIPE_LIST_CHARGES") echo "error: unknown command 'execute'" >&2; exit 2 ;;
"stripe list_charges") printf '{"results":['; n=0; while [ $n -lt 120 ]; do n=$((n+1)); printf '{"id":%d,"amount":%d},' $n $n; done; echo '{}]}' ;;
esac`)
	r.define(Channels, `{"id":"pay","label":"Pay","toolkit":"stripe","toolSlug":"STRIPE_LIST_CHARGES","signalType":"charge","eventFilter":[{"field":"amount","op":"gt","value":10}]}`)
	report := r.tick(mail("inbox"))
	r.equal(slices.Compact(sorted(titles(report.Decisions))), "[RSVP — Sync Reply: Lunch Reply: please inbox Review PR #5 — Fix charge from pay]")
	r.equal([]any{report.Unsupported, report.Muted, report.Errors}, "[100 2 [slack: SLACK_LIST_MESSAGES failed: rate limited]]")

	r.equal([]int{r.tick().Surfaced, strings.Count(r.file("../calls"), "stripe list_charges --json {}")}, "[0 1]")
	r.save(pollsFile, `{"pay":{"lastPolledAt":"2020-01-01T00:00:00Z"}}`)
	r.equal(r.tick().Surfaced, "10")
	status, _ := r.Status()
	r.contains(status.Connectors, "{slack Slack false 0 SLACK_LIST_MESSAGES failed", "{pay Pay true 1")
}

func TestNotesPastTheCapComeInLaterTicks(t *testing.T) {
	r := newRig(t)
	r.withMemory()
	r.set("enableSources.openloomi", false)
	t.Setenv("OBSIDIAN_VAULT", r.path("../vault"))
	t.Setenv("OBSIDIAN_VAULT_CAP", "2")
	r.contains(r.tick().Errors, "cannot read the vault")
	for _, name := range []string{"a.md", "plans/b.MD", "people/c.md", ".obsidian/x.md", "node_modules/x.md", "x.png"} {
		r.save("../vault/"+name, "text of "+name)
	}
	r.equal([]int{r.tick().Surfaced, r.tick().Surfaced, r.tick().Surfaced}, "[2 1 0]")
	r.contains(r.file("daemon.log"), "1 more changed notes come in later ticks")
	r.equal(r.memoryCalls("text of plans/b.MD"), "1")

	r.must(os.Chtimes(r.path("../vault/people/c.md"), time.Time{}, time.Unix(1e9, 0)))
	r.must(os.Remove(r.path("../vault/a.md")))
	r.equal(titles(r.tick().Decisions), "[Update contact: people/c.md]")
}

func TestAReviewThatIsAskedForAgainIsNew(t *testing.T) {
	r := newRig(t)
	listing := func(answer string) Report {
		r.program("gh", `if [ $2 = prs ]; then `+answer+`; else echo '[]'; fi`)
		return r.tick()
	}
	const asked, gone = `echo '[{"number":7,"repository":{"nameWithOwner":"a/b"}}]'`, `echo '[]'`
	id := listing(asked).Decisions[0].ID
	listing(gone)
	r.equal(listing(asked).Surfaced, "0") // the first is still pending
	_, err := r.MarkDone(id, "", "")
	r.must(err)
	listing("exit 1")
	r.equal(listing(asked).Surfaced, "0")
	listing(gone)
	r.equal([]int{listing(asked).Surfaced, listing(asked).Surfaced}, "[1 0]")
}

func TestAFileThatIsReplacedDuringATickWaitsForTheNext(t *testing.T) {
	r := newRig(t)
	t.Setenv("OPENLOOMI_MEMORY_DIR", r.home)
	r.set("enableSources.openloomi", false)
	r.save("inbox/feed.jsonl", mail(1))
	r.save("../next", mail(2))
	r.program("node", `/bin/mv "$HOME/next" "$HOME/queue/inbox/feed.jsonl"; echo '{}'`)
	r.equal(append(titles(r.tick().Decisions), titles(r.tick().Decisions)...), "[Reply: please 1 Reply: please 2]")
}

// The real gh sends everything to a socket of this test's.
func TestGitHubThroughRealGh(t *testing.T) {
	gh, err := pitest.Tool("../..", "gh")
	if err != nil && os.Getenv("CI") != "" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip("skipped: ", err)
	}
	r := newRig(t)
	var down atomic.Bool
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		query, item := req.URL.Query().Get("q"), ""
		switch w.Header().Set("Content-Type", "application/json"); {
		case down.Load():
			http.Error(w, `{"message":"Bad credentials"}`, http.StatusUnauthorized)
			return
		case req.URL.Path == "/graphql": // gh asks what the server can do
			_, _ = io.WriteString(w, `{"data":{}}`)
			return
		case strings.Contains(query, "review-requested:@me") && strings.Contains(query, "type:pr") && strings.Contains(query, "state:open"):
			item = `"number":5,"title":"Fix","pull_request":{"html_url":"https://example.com/5"}`
		case strings.Contains(query, "assignee:@me") && strings.Contains(query, "type:issue"):
			item = `"number":7,"title":"Bug","assignees":[{"login":"me"}]`
		}
		fmt.Fprintf(w, `{"total_count":1,"items":[{%s,"state":"open","repository_url":"https://api.github.com/repos/a/b","html_url":"https://example.com/x"}]}`, item)
	}))
	sockets, err := os.MkdirTemp("", "gh") // a socket's path must be short
	r.must(err)
	defer os.RemoveAll(sockets)
	r.must(server.Listener.Close())
	server.Listener, err = net.Listen("unix", filepath.Join(sockets, "s"))
	r.must(err)
	server.Start()
	defer server.Close()
	r.save("../gh/config.yml", "version: 1\ntelemetry: disabled\nhttp_unix_socket: "+filepath.Join(sockets, "s")+"\n")
	withToken := func(token string) {
		r.program("gh", `exec /usr/bin/env -i HOME="$HOME" GH_CONFIG_DIR="$HOME/gh" GH_NO_UPDATE_NOTIFIER=1 GH_TELEMETRY=false GH_TOKEN=`+token+` "`+gh+`" "$@"`)
	}

	withToken("")
	status := func() any { s, _ := r.Status(); return s.Connectors }
	r.equal(r.tick().Errors, "[]")
	r.contains(status(), "not signed in")
	withToken("made-up")
	report := r.tick()
	r.equal([]any{titles(report.Decisions), report.Errors}, "[[Review PR #5 — Fix Pick up issue #7 — Bug] []]")
	r.equal(report.Decisions[0].Fields().Get("action.params"), "map[number:5 repo:a/b]")
	r.equal(r.tick().Surfaced, "0")
	down.Store(true)
	report = r.tick(mail(1))
	r.contains(report.Errors, "gh: exit status 1", "Bad credentials")
	r.equal(report.Surfaced, "1")
}
