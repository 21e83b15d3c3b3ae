package loopfile

import (
	"fmt"
	"strings"
	"testing"
)

func TestStepProblems(t *testing.T) {
	for body, want := range map[string]string{
		"":                                                  ":4: …needs action",
		"action: WAIT":                                      ":5: …did you mean wait?",
		"action: log\nmessage: a\tb\n  c":                   ":6: …has a tab",
		"action: wait\n\tms: 1":                             "indent with blanks",
		"action:wait":                                       ":5: …blank after the colon",
		"action: wait\nms: soon":                            ":6: …milliseconds",
		"action: wait\nretries: -1":                         ":6: …whole number",
		"action: wait\nskipOnError: yes":                    ":6: …true or false",
		"action: wait\nretryBackoff: liner":                 ":6: …did you mean linear?",
		"action: wait\nexpect: jsno":                        ":6: …did you mean json?",
		"action: wait\nexpect: {matches: '('}":              ":6: …not a regular expression",
		"action: wait\naction: log":                         ":6: …already given on line 5",
		"action: wait\n\n---":                               ":7: …remove it",
		"action: wait\n\nSome prose.":                       ":7: …prose",
		"  action: wait\n  ms: 1":                           "first column",
		"action: log\nmessage: ' '":                         ":6: log needs message or prompt",
		"action: log\nmessage: [x]":                         ":6: …quote the value",
		"action: log\nmessage: [WIP] x":                     ":6: …quote the value",
		"action: log\nmessage: {{a}}{{b}}":                  ":6: …quote the value",
		"action: log\nmessage: {{a}}: b":                    ":6: …quote the value",
		"action: log\nmessage: {{ a }}":                     ":6: …quote the value",
		"action: log\nmessage: *bold*":                      ":6: …quote the value",
		"action: log\nmessage: **a** b":                     ":6: …quote the value",
		"action: log\nmessage: !now go":                     ":6: …quote the value",
		"action: log\nmessage: @ann hi":                     ":6: …quote the value",
		"action: log\nmessage: `ls` it":                     ":6: …quote the value",
		"action: log\nmessage: \"a\" b":                     ":6: …quote the value",
		"action: log\nmessage: Do this:":                    ":6: …quote the value",
		"action: log\nmessage: |\n  a\n\n  b\n\nretries: x": ":11: ",
		"action: log\nmessage: \"a\n\n  b\"\nretries: x":    ":9: ",
		"action: log\nmessage: a\n\n  b\n# c\nretries: x":   ":10: ",
		"action: pi\nprompt: p\ntools: Read":                ":7: …must be a list",
		"action: pi\nprompt: p\nmcp: {s: {}}":               ":7: …needs command or url",
		"action: shell\nrun: echo {{x}}":                    ":6: …environment variable…$LOOP_X",
		"action: shell\nrun: x\nenv: {a-b: 1}":              ":7: …cannot read the variable",
		"action: approve\nprompt: p\ntimeout: x":            ":7: …such as 30m",
		"action: parallel\nsteps: []":                       ":6: steps is empty",
		"action: sub\nsteps:\n- action: wait":               ":7: …has no name",
		"action: sub\nsteps: [wait]":                        ":6: …must be a map",
		"action: sub\nloop: b.loop":                         ":6: …no such file; did you mean a.loop?",
		"action: sub\nloop: .":                              ":6: …not a plain file",
	} {
		t.Run(body, func(t *testing.T) {
			write(t, "a.loop", head+"## a\n"+body+"\n")
			match(t, problems(t, "a.loop"), want)
		})
	}
}

func TestFileProblems(t *testing.T) {
	const wait = "## a\naction: wait\n"
	for source, want := range map[string]string{
		head + "# Only a title\n":                    ":4: the file has no steps",
		"---\nname: t\n" + wait:                      ":1: …does not end",
		"---\n---\n" + wait:                          ":1: …needs name",
		"---\nname: t\nmode: strcit\n---\n" + wait:   ":3: …did you mean strict?",
		"---\nname: t\nvars: [a]\n---\n" + wait:      ":3: vars must be a map",
		head + "# first\naction: wait\n" + wait:      ":4: …did you mean first?",
		head + wait + "# caf\xe9\n":                  "a.loop: …save it as UTF-8",
		head + "## a\naction: \"\\e[2J\\u009b1m\"\n": `\x1b[2J\u009b1m`,
	} {
		write(t, "a.loop", source)
		match(t, problems(t, "a.loop"), want)
	}
}

func TestProblemsOfChildrenComeTogether(t *testing.T) {
	write(t, "a.loop", head+"## a\naction: sub\nloop: lib/b.loop\n## b\naction: log\nmessage: a: b\n## c\naction: sub\nloop: ./lib/../lib/b.loop\n",
		"lib/b.loop", head+"## a\naction: wiat\n## b\naction: sub\nloop: ../a.loop\n")
	match(t, problems(t, "a.loop"), "a.loop:9: …quote", "lib/b.loop:5: …did you mean wait?", "lib/b.loop:8: …a.loop → lib/b.loop → a.loop")
}

func TestWarnings(t *testing.T) {
	write(t, "a.loop", "---\nname: t\ndescription: mine\nworktre: true\n---\n## a\naction: log\nmessage: see #12\nretires: 2\nexpect: {contain: x}\n")
	match(t, mustLoad(t, "a.loop").Warnings(), ":4: …did you mean worktree?", `:8: "#12" is a comment`, ":9: …did you mean retries?", ":10: …did you mean contains?")
}

func TestWarningsOfWhatWouldQuietlyNotHold(t *testing.T) {
	write(t, "a.loop", head+"## a\naction: pi\nprompt: p {{base}}\ntools: [Raed, bash, Task]\nif: false\n## b\naction: sub\nloop: b.loop\nvars: {v: 1}",
		"b.loop", head+"## c\naction: log\nmessage: '{{version}} {{a}} {{v}} {{base}}'")
	match(t, mustLoad(t, "a.loop").Warnings(), "a.loop:7: …did you mean Read?", "a.loop:8: …always runs", "b.loop:4: nothing supplies {{version}}")
}

func TestAReferenceWithoutAValueIsPlaced(t *testing.T) {
	write(t, "a.loop", "---\nname: t\nvars: {since: 1}\n---\n## a\naction: log\nmessage: '{{snce}} {{who}}'\n## b\naction: log\nmessage: '{{other}}'")
	err := mustLoad(t, "a.loop").Check(map[string]any{"who": "me"})
	equal(t, err.Error(), "a.loop:5: nothing supplies {{snce}}; did you mean since?\na.loop:8: nothing supplies {{other}}; give --var other=VALUE, or a default under vars")
}

func TestAnIndentedFirstStepIsNoProse(t *testing.T) {
	const next = "\n## b\naction: wait\n"
	for _, first := range []string{" ## a\n action: wait\n ms: 1", "\t## a\n\taction: wait\n\tms: 1", "Some prose.\n\n  ## a\n  action: wait"} {
		write(t, "a.loop", head+first+next)
		problems(t, "a.loop")
	}
	write(t, "a.loop", head+"Add a step like this:\n\n    ## a\n    action: wait"+next)
	equal(t, mustLoad(t, "a.loop").Describe().StepNames, []string{"b"})
}

func TestNesting(t *testing.T) {
	inline := func(levels int) string {
		return head + "## a\n" + strings.Repeat("{name: a, action: sub, steps: [", levels) + "{name: a, action: wait}" + strings.Repeat("]}", levels)
	}
	block := head + "## a\n"
	for i := range 50 {
		block += fmt.Sprintf("action: sub\n%ssteps:\n%[1]s  - name: a\n%[1]s    ", strings.Repeat("    ", i))
	}
	write(t, "block.loop", block+"action: wait", "ok.loop", inline(50), "deep.loop", inline(51),
		"half.loop", inline(49), "via.loop", head+"## a\naction: sub\nloop: half.loop\n",
		"twice.loop", head+"## a\naction: sub\nloop: half.loop\n## b\naction: sub\nloop: via.loop\n")
	mustLoad(t, "ok.loop")
	mustLoad(t, "block.loop")
	mustLoad(t, "via.loop")
	match(t, problems(t, "deep.loop"), "more than 50 deep")
	match(t, problems(t, "twice.loop"), "via.loop:6: …more than 50 deep")
}

// Each file names the next one twice, so a reader that did not remember them would never end.
func TestChainOfFiles(t *testing.T) {
	files := []string{"51.loop", head + "## a\naction: wait\n"}
	for i := range 51 {
		files = append(files, fmt.Sprint(i, ".loop"), fmt.Sprintf("%s## a\naction: sub\nloop: %d.loop\n## b\naction: sub\nloop: %[2]d.loop\n", head, i+1))
	}
	write(t, files...)
	equal(t, len(mustLoad(t, "1.loop").Describe().ReachableDeps), 50)
	match(t, problems(t, "0.loop"), "50.loop:6: …50 deep", "50.loop:9: …50 deep")
}

func TestLimits(t *testing.T) {
	bomb := "x0: &x0 [a, a]\n"
	for i := range 40 {
		bomb += fmt.Sprintf("x%d: &x%[1]d [*x%d, *x%[2]d]\n", i+1, i)
	}
	for _, c := range [][2]string{
		{"#" + strings.Repeat(" ", maxSize), "larger than 10 MB"},
		{bomb, "aliases stand for more than 10 MB"},
		{"x: &x [*x]", "no such anchor"},
		{"x: " + strings.Repeat("[", 1000), "50 deep"},
		{"x:\n" + strings.Repeat("- ", 1000), "50 deep"},
		{strings.Repeat("a: ", 1000), "50 deep"},
		{strings.Repeat("k: v\n", 3000), "too many values"},
		{"x: " + strings.Repeat("&a ", 3000), "too many values"},
		{strings.Repeat("k", 100_000) + ": [" + strings.Repeat("1,", 1000) + "]", "too many values"},
		{"x: " + strings.Repeat("[", 500_000), "too many values"},
	} {
		write(t, "a.loop", head+"## a\naction: wait\n"+c[0])
		match(t, problems(t, "a.loop"), c[1])
	}
}
