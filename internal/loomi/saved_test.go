package loomi

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/unicode/norm"

	"github.com/pi-loop/pi-loop/internal/loomi/signals"
	"github.com/pi-loop/pi-loop/internal/loomi/sources"
)

const scripts = "café Привет 你好 مرحبا 🙂"

// inEachForm runs a test for each way in which an editor may save a text.
func inEachForm(t *testing.T, test func(r rig, saved func(string) string)) {
	wide := func(order unicode.Endianness) func(string) string {
		return func(s string) string {
			s, _ = unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(s)
			return s
		}
	}
	for name, saved := range map[string]func(string) string{
		"clean":    func(s string) string { return s },
		"BOM":      func(s string) string { return "\ufeff" + s },
		"CRLF":     strings.NewReplacer("\n", "\r\n").Replace,
		"UTF-16LE": wide(unicode.LittleEndian), "UTF-16BE": wide(unicode.BigEndian),
	} {
		t.Run(name, func(t *testing.T) { test(newRig(t), saved) })
	}
}

func TestStoredSignalsAsTheyAreSaved(t *testing.T) {
	inEachForm(t, func(r rig, saved func(string) string) {
		r.save(signalsFile, saved(mail(scripts)+"\n"+mail(2)+"\n"))
		r.equal(titles(r.tick().Decisions), "[Reply: please "+scripts+" Reply: please 2]")
		r.equal(titles(r.tick(mail(2), mail(3)).Decisions), "[Reply: please 3]")
		stored, err := r.Signals(10)
		r.equal([]any{len(stored), err, r.tick().Scanned}, "[3 <nil> 0]")
	})
}

func TestASkipIsRememberedHoweverItsRecordIsSaved(t *testing.T) {
	inEachForm(t, func(r rig, saved func(string) string) {
		r.equal(r.tick(`{"from":"noreply@example.com"}`).Muted, "1")
		r.save(handledFile, saved(r.file(handledFile)))
		r.equal(r.tick().Scanned, "0")
	})
}

func TestAnExcerptIsCutAsText(t *testing.T) {
	inEachForm(t, func(r rig, saved func(string) string) {
		r.save("short.md", saved(scripts+"\na\rb"))
		r.save("long.md", saved(strings.Repeat("a", 2040)+"🙂🙂🙂"))
		for name, want := range map[string]string{"short.md": scripts + "\na\nb", "long.md": strings.Repeat("a", 2040) + "🙂…"} {
			got, err := sources.Vault{Dir: r.Dir}.Excerpt(name)
			r.must(err)
			r.equal(got, want)
		}
	})
}

func rule(field, op, value string) string {
	return fmt.Sprintf(`{"id": "mine", "then": {"type": "todo"},`+"\n"+`"when": [{"field": "signal.%s", "op": "%s", "value": "%s"}]}`, field, op, value)
}

func TestRulesAsTheyAreSaved(t *testing.T) {
	inEachForm(t, func(r rig, saved func(string) string) {
		r.save(Rules.file, saved(`{"rules": [`+rule("payload.subject", "endsWith", scripts)+"]}\n"))
		r.equal(r.tick(mail(scripts)).Decisions[0].Type, "todo")
	})
}

func TestARuleMatchesWhatReadsTheSame(t *testing.T) {
	r, apart := newRig(t), norm.NFD.String(scripts)
	for _, c := range [][4]string{
		{"source", "eq", scripts, apart}, {"source", "contains", apart, scripts}, {"source", "matches", apart, scripts}, {"source", "matches", "^caf. ", apart},
		{"type", "eq", "Stripe_Charge", "Stripe_Charge"},
	} {
		r.define(Rules, rule(c[0], c[1], c[2]))
		if trial, err := r.TryRules(signals.Fields{c[0]: c[3]}); err != nil || len(trial.Matches) != 1 {
			t.Errorf("%+q gave %v, %v", c, trial.Trace, err)
		}
	}
}

func TestAnotherEncodingIsNamed(t *testing.T) {
	const latin, advice = "caf\xe9", "not UTF-8 text"
	for name, content := range map[string]string{
		Rules.file: `{"rules": [` + rule("source", "eq", latin) + `]}`, "config.json": `{"memoryDir": "` + latin + `"}`,
	} {
		r := newRig(t)
		r.save(name, content)
		_, err := r.Tick(t.Context(), TickOptions{})
		r.contains(err, name, advice)
		r.equal(r.file(name), content)
	}
	r := newRig(t)
	_, err := signals.ReadObject([]byte(rule("source", "eq", latin)))
	r.contains(err, advice)

	r.save(signalsFile, mail(latin)+"\n"+mail(2)+"\n")
	r.equal(titles(r.tick().Decisions), "[Reply: please 2]")
	r.contains(r.file("daemon.log"), advice)
	r.contains(r.file(signalsFile), mail(latin))
}

func TestKeysInOtherCaseSurviveAChange(t *testing.T) {
	r := newRig(t)
	r.save("config.json", `{"Obsidian": {"Vault": "/notes", "CAP": 3}, "MAXSIGNALS": 7}`)
	r.must(r.Set(signals.Fields{"obsidian.cap": "9", "obsidian.recursive": "false", "maxSignals": "8"}))
	r.equal(string(signals.Object(signals.Decode([]byte(r.file("config.json")))).JSON()), `{"MAXSIGNALS":8,"Obsidian":{"CAP":9,"Vault":"/notes","recursive":false}}`)

	r.save(Rules.file, `{"Rules": [`+rule("source", "eq", "x")+`]}`)
	r.must(r.Undefine(Rules, "mine"))
	r.equal(strings.Contains(r.file(Rules.file), "mine"), "false")

	r.save(queueFile, `{"Pending": [{"id": "a", "Title": "first"}], "DONE": []}`)
	r.equal(titles(r.queue().Pending), "[first]")
}
