package main

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestTheLauncherFiresTwice(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		began := time.Now()
		err := run(t.TempDir(), &out)
		if got := out.String(); err != nil || strings.Count(got, "Is example.org up?") != 2 || !strings.HasSuffix(got, "run 2 succeeded: All is well.\n") || time.Since(began) != 2*time.Second {
			t.Errorf("after %s: %v\n%s", time.Since(began), err, got)
		}
	})
}
