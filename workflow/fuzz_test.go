package workflow

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A journal that is cut anywhere gives its whole lines, and one with a changed byte gives no line from there on.
func FuzzJournal(f *testing.F) {
	f.Add("one|你好\n|\",\"sum\":\"00000000\"}", uint16(300), byte(0))
	f.Add("a|b", uint16(120), byte(1))
	f.Fuzz(func(t *testing.T, texts string, at uint16, flip byte) {
		logs := strings.Split(strings.ToValidUTF8(texts, ""), "|")
		data, sum, _ := (&record{Type: recWorkflow, Version: version}).line(0)
		for _, log := range logs {
			var line []byte
			line, sum, _ = (&record{Type: recLog, Text: log}).line(sum)
			data = append(data, line...)
		}
		i := int(at) % len(data)
		whole := bytes.Count(data[:i], []byte("\n"))
		refuse := whole == 0 || flip != 0 && i < len(data)-1 // without its line break, the last line is torn
		if data[i] ^= flip; flip == 0 {
			data = data[:i]
		}
		path := filepath.Join(t.TempDir(), "journal")
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := Inspect(path); (err != nil) != refuse || err == nil && !slices.Equal(got.Logs, logs[:whole-1]) {
			t.Errorf("%q gave %+v, %v", data, got, err)
		}
	})
}
