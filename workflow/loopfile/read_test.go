package loopfile

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

func TestSavedForms(t *testing.T) {
	const steps = "## a\naction: log\nmessage: |\n  één\n  ## two\n"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(head + steps)
	for name, source := range map[string]string{
		"clean": head + steps, "BOM": "\ufeff" + head + steps, "UTF-16": wide,
		"CRLF":             strings.ReplaceAll(head+steps, "\n", "\r\n"),
		"blank lines":      "\n \n" + head + "\n\n" + steps + "\n\n",
		"no final newline": head + strings.TrimSpace(steps),
		"title and prose":  head + "# Title\n\nNote: this is {prose.\n\n---\n" + steps,
		"name in the body": head + strings.Replace(steps, "## a", "## Any words\n### comment\nname: a", 1),
	} {
		t.Run(name, func(t *testing.T) {
			write(t, "a.loop", source)
			got := mustLoad(t, "a.loop").docs[0].steps
			equal(t, []any{len(got), got[0].name, got[0].args}, []any{1, "a", logArgs{"één\n## two\n"}})
		})
	}
}

func TestAReferenceInAnotherScriptIsPointedOut(t *testing.T) {
	for message, want := range map[string][]string{
		"{{x}} {{имя}}": {`:6: "{{имя}}" stays as it is`}, "{{名前}}": {"{{名前}}"}, "{{اسم}}": {"{{اسم}}"}, "{{cafe\u0301-1}}": {"only A-Z"},
		"имя}} {{x}} {{ имя }} {{.Имя}} {{}} {{имя": nil,
	} {
		write(t, "a.loop", head+"## a\naction: log\nmessage: '"+message+"'\n")
		match(t, mustLoad(t, "a.loop").Warnings(), want...)
	}
}

func TestAKeyBehindAnOddBlankIsNotPassedOver(t *testing.T) {
	for _, indent := range []string{"\u00a0\u00a0", "\u00a0 ", "\u3000"} {
		write(t, "a.loop", head+"## a\naction: shell\nrun: x\nenv:\n"+indent+"TARGET: staging\n")
		match(t, problems(t, "a.loop"), ":8: …indent with plain ones")
	}
	write(t, "a.loop", head+"## a\naction: shell\nrun: x\nenv:\n  TARGET:\u00a0staging\n")
	match(t, problems(t, "a.loop"), ":8: …blank after its colon")
}

func TestTextKeepsItsSpelling(t *testing.T) {
	for written, want := range map[string]template{
		"1.10": "1.10", "007": "007", "2024-01-02": "2024-01-02", "yes": "yes", "True": "True", "1e3": "1e3", "0x1F": "0x1F", "1_000": "1_000",
		"a\tb\t": "a\tb", "1\t2": "1\t2", "|\n  a\tb\n  \tc": "a\tb\n\tc\n", "| # why\n  a\tb\n  c": "a\tb\nc\n", "'a\tb'": "a\tb",
		"a #b": "a", "a#b": "a#b", "{{x}}": "{{x}}", "{{x-1}} # why": "{{x-1}}", "{{7}}": "{{7}}", "see {{x}}": "see {{x}}", "{{x}}\nretries: 1": "{{x}}",
		`"a\tb"`: "a\tb", "'it''s'": "it's", ">\n  a\n  b": "a b\n", "!!str 1": "1", "a\n  b": "a b", "|\n  a\n  ---\n  # b": "a\n---\n# b\n",
	} {
		write(t, "a.loop", head+"## a\naction: log\nmessage: "+written+"\n")
		equal(t, mustLoad(t, "a.loop").docs[0].steps[0].args, logArgs{want})
	}
}

func TestActions(t *testing.T) {
	for body, want := range map[string]any{
		"pi\nprompt: p\nmodel: m\ntools: [mcp__gh]\nmcp: [gh]\nworkdir: w\nmaxSteps: 3": agentArgs{worker: worker{"m", "w", []string{"mcp__gh"}, []server{{name: "gh"}}}, prompt: "p", maxSteps: 3},
		"claudeCli\nprompt: p\nscreenshot: true":                                        agentArgs{prompt: "p", screenshot: true},
		"codexCli\nprompt: p\nmcp: {s: {command: c, args: [1.0]}}":                      agentArgs{prompt: "p", worker: worker{mcp: []server{{name: "s", command: "c", args: []string{"1.0"}}}}},
		"agent\nprompt: p\nmodel: m\nsystem: s":                                         agentArgs{worker: worker{model: "m"}, prompt: "p", system: "s", maxSteps: 50},
		"verify\nassert: a\nprompt: p":                                                  agentArgs{prompt: "a", maxSteps: 10},
		"shell\nrun: ps -f '{{.N}}'\nenv: {Z: {{z}}, A: 01}":                            shellArgs{run: "ps -f '{{.N}}'", env: []binding{{"Z", "{{z}}"}, {"A", "01"}}},
		"approve\nprompt: ok?\ntimeout: 2d":                                             approveArgs{"ok?", 48 * time.Hour},
		"approve\nmessage: ok?\ntimeout: 1500":                                          approveArgs{"ok?", 1500 * time.Millisecond},
		"set-variable\nkey: k":                                                          setArgs{key: "k"},
		"wait":                                                                          waitArgs{time.Second},
		"wait\nms: 0":                                                                   waitArgs{},
		"send\nmessage: m\nto: me":                                                      sendArgs{message: "m", to: "me", channel: "imessage"},
		"navigate\nprompt: u":                                                           navigateArgs{"u"},
		"click\nx: 1.5\ny: 2":                                                           clickArgs{x: 1.5, y: 2},
		"type\ntext: t":                                                                 typeArgs{"t"},
		"key\nkey: Enter":                                                               keyArgs{"Enter"},
		"scroll":                                                                        scrollArgs{300},
		"scroll\ndeltaY: -20":                                                           scrollArgs{-20},
		"screenshot":                                                                    nil,
		"log\nbase: &b {message: m, action: wait}\n<<: *b":                              logArgs{"m"},
	} {
		write(t, "a.loop", head+"## a\naction: "+body+"\n")
		f := mustLoad(t, "a.loop")
		equal(t, f.docs[0].steps[0].args, want)
		match(t, f.Warnings())
	}
}

func TestHostAction(t *testing.T) {
	write(t, "a.loop", head+"## a\naction: deploy\nzone: 007\nretrie: [{{where}}]\n")
	f := mustLoad(t, "a.loop", "deploy")
	raw := &node{kind: mapKind, pairs: f.docs[0].steps[0].args.(hostArgs).fields}
	equal(t, raw.String(), `{"action":"deploy","zone":"007","retrie":["{{where}}"]}`)
	equal(t, f.Describe().ReferencedVars, []string{"where"})
	match(t, f.Warnings())
	match(t, problems(t, "a.loop"), `:5: unknown action "deploy"; use one of claudeCli`)
}

func TestDescribe(t *testing.T) {
	write(t, "a.loop", `---
name: tour
onSuccess: pr
browserProfile: {{profile}}
mcp: {z: {type: http, url: u}, a: {command: c}}
vars: {version: 1.10}
---
## visit
action: each
items: {{pages}}
as: page
loop: ./lib/b.loop
## tell
action: log
message: "{{page}} {{_index}} {{version}} {{found}} {{{zed}}} {{ no }} {{pages}}"
`, "lib/b.loop", head+"## b\naction: sub\nloop: c.loop\n",
		"lib/c.loop", "---\nname: c\nsession: browser\nbrowserMode: chrome\n---\n## c\naction: set-variable\nkey: found\nvalue: {{inner}}\n")
	got, _ := json.Marshal(mustLoad(t, "a.loop").Describe())
	equal(t, string(got), `{"name":"tour","mode":"strict","needsBrowser":true,"browserMode":"cdp","browserProfile":"{{profile}}",`+
		`"cdpUrl":"http://localhost:9222","mcp":["z","a"],"inputs":{"version":"1.10"},"stepNames":["visit","tell"],`+
		`"reachableDeps":["lib/b.loop","c.loop"],"referencedVars":["pages","profile","zed"],`+
		`"files":["a.loop","lib/b.loop","lib/c.loop"],"actions":["each","log","set-variable","sub"],"runners":[]}`)

	for front, want := range map[string]string{
		"": "explore launch", "worktree: true": "strict launch", "worktree: true\nmode: explore": "explore launch", "browserMode: extension": "explore extension",
	} {
		write(t, "a.loop", "---\nname: t\n"+front+"\n---\n## a\naction: wait\n")
		d := mustLoad(t, "a.loop").Describe()
		equal(t, d.Mode+" "+d.BrowserMode, want)
	}
}
