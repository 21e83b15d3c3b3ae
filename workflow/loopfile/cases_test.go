package loopfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/pi-loop/pi-loop/workflow"
)

func cases(t testing.TB) (files []string) {
	archive, err := txtar.ParseFile("testdata/cases.txtar")
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range archive.Files {
		files = append(files, f.Name, string(f.Data))
	}
	return files
}

func TestValidCases(t *testing.T) {
	write(t, cases(t)...)
	for name, want := range map[string][2]string{ // the steps, and the variables that a run must be given
		"01-basics":             {"pick both nap alias spaced no-output"},
		"02-vars":               {"show shadow again", "buyer"},
		"03-each":               {"list collected from-json from-lines none tail"},
		"05-parallel":           {"both join"},
		"07-expect":             {"is-json combo blank retried kept fatal unreached"},
		"11-bug-bare-ref":       {"a"},
		"16-bug-child-defaults": {"child"},
		"17-bug-subloop-vars":   {"group"},
	} {
		f := mustLoad(t, name+".loop")
		d := f.Describe()
		equal(t, [2]string{strings.Join(d.StepNames, " "), strings.Join(d.ReferencedVars, " ")}, want)
		match(t, f.Warnings())
	}
	steps := func(name string) []*step { return mustLoad(t, name+".loop").docs[0].steps }
	equal(t, mustLoad(t, "02-vars.loop").Describe().Inputs,
		map[string]string{"port": "Bergen", "crates": "3", "cold": "true", "tags": `["a",2]`, "ship": `{"z":1,"a":"<b>"}`})
	equal(t, steps("01-basics")[3].args, logArgs{"prompt stands in for message"})
	equal(t, steps("03-each")[0].args.(eachArgs).items.String(), `["oak",7,{"k":"v"}]`)
	equal(t, steps("03-each")[3].args.(eachArgs).items.String(), "north\n\n  {{side}}\n")
	equal(t, steps("05-parallel")[0].steps[0].steps[1].line, 12)
	checked := steps("07-expect")
	equal(t, checked[1].expect, expectation{nonEmpty: true, contains: "order", matches: `\d{3}$`})
	equal(t, []any{checked[2].skipOnError, checked[3].retries, checked[3].retryDelay, checked[3].backoff}, []any{true, 2, time.Millisecond, workflow.Exponential})
	equal(t, steps("11-bug-bare-ref")[0].args, logArgs{"{{who}}"})
	equal(t, steps("16-bug-child-defaults")[0].child.vars[0].value.text, "teal")
}

func TestRunningTheCases(t *testing.T) {
	expected, err := os.ReadFile("testdata/cases.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	write(t, cases(t)...)
	for line := range bytes.Lines(expected) {
		var want struct {
			File, Status, Steps string
			Vars                map[string]any
			Logs                []string
		}
		if err := json.Unmarshal(line, &want); err != nil {
			t.Fatal(err)
		}
		got := &workflow.Result{Logs: []string{}}
		if f, err := Load(want.File); err == nil {
			result, _ := f.Run(t.Context(), Host{Folder: t.TempDir()}, workflow.Options{Vars: want.Vars})
			got = cmp.Or(result, got)
		}
		equal(t, []any{want.File, string(got.Status), statuses(got), got.Logs}, []any{want.File, want.Status, want.Steps, want.Logs})
	}
}

func TestRefusedCases(t *testing.T) {
	write(t, cases(t)...)
	match(t, problems(t, "09-syntax-leading-braces.loop"), ":9: …quote the value")
	match(t, problems(t, "10-syntax-colon.loop"), ":7: …quote the value")
	match(t, problems(t, "12-invalid-many.loop"), ":10: …did you mean log?", ":12: …line 5 is also named", ":16: …did you mean Two-Words?",
		":20: …needs key", ":23: …needs loop or steps", ":27: …needs model")
	match(t, problems(t, "13-invalid-no-front-matter.loop"), ":2: the front matter is missing")
	match(t, problems(t, "14-cycle.loop"), ":11: …cycle (14-cycle.loop → 14-cycle.loop)")
}
