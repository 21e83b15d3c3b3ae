package main

import (
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"pi-loop": main}) }

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOME", filepath.Join(env.WorkDir, "home"))
			env.Setenv("TZ", "UTC")
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			// Only the first entry, which holds this program: the machine's own pi is none of the tests' business.
			env.Setenv("PATH", filepath.SplitList(env.Getenv("PATH"))[0])
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// first NAME PATTERN sets a variable to the pattern's group in the last command's output.
			"first": func(ts *testscript.TestScript, _ bool, args []string) {
				found := regexp.MustCompile(args[1]).FindStringSubmatch(ts.ReadFile("stdout") + ts.ReadFile("stderr"))
				if found == nil {
					ts.Fatalf("no match for %s", args[1])
				}
				ts.Setenv(args[0], found[1])
			},
			// exits STATUS ARGS... runs pi-loop, and checks its exact status.
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				err := ts.Exec("pi-loop", slices.Clone(args[1:])...)
				exit, _ := err.(interface{ ExitCode() int })
				if exit == nil || strconv.Itoa(exit.ExitCode()) != args[0] {
					ts.Fatalf("got %v, want status %s", err, args[0])
				}
			},
		},
	})
}
