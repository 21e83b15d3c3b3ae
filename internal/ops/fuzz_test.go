package ops_test

import (
	"maps"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/pi-loop/pi-loop/internal/ops"
)

func FuzzParsePairs(f *testing.F) {
	f.Add("branch=main", `{"branch": "a=b", "имя": ""}`)
	f.Add(" a = b ", "c=")
	f.Add("a=1", "null")
	f.Fuzz(func(t *testing.T, first, second string) {
		pairs, err := ops.ParsePairs(first, second)
		if err != nil || !utf8.ValidString(first) || !utf8.ValidString(second) {
			return
		}
		earlier, _ := ops.ParsePairs(first)
		later, _ := ops.ParsePairs(second)
		if maps.Copy(earlier, later); !maps.Equal(pairs, earlier) || len(later) == 0 && !strings.Contains(second, "{") {
			t.Errorf("%q and %q gave %q", first, second, pairs)
		}
		if again, err := ops.ParsePairs(ops.JoinPairs(first, second)); len(pairs) > 0 && !maps.Equal(again, pairs) {
			t.Errorf("%q reads back as %q, %v", pairs, again, err)
		}
	})
}
