package signals

import "testing"

// A rule that is accepted means the same once it is stored, and the opposite operator gives the opposite answer.
func FuzzRule(f *testing.F) {
	const signal = `{"type": "Email", "payload": {"n": 1.0, "to": ["я"], "subject": "Re: 你好"}}`
	f.Add(`{"field": "signal.payload.n", "op": "eq", "value": 1}`, signal)
	f.Add(`{"Field": "signal.payload.to.0", "OP": "exists"}`, signal)
	f.Add(`{"field": "signal.payload.subject", "op": "matches", "pattern": "(?i)^re"}`, signal)
	f.Add(`{"field": "signal.payload.N", "op": "gt", "value": "0.5"}`, `{"n": "1e3"}`)
	f.Add(`{"field": "signal.payload.ab", "op": "eq", "value": 1}`, `{"Ab": 1, "aB": 2, "AB": 3}`)
	f.Fuzz(func(t *testing.T, condition, envelope string) {
		when, s := Object(Decode([]byte(condition))), From(Object(Decode([]byte(envelope))))
		fields := Fields{"id": "mine", "then": Fields{"type": "todo"}, "when": when}
		rule, err := ReadRule(fields)
		if err != nil {
			return
		}
		matches := rule.Matches(s)
		if stored, err := ReadRule(Object(Decode(fields.JSON()))); err != nil || stored.Matches(s) != matches {
			t.Errorf("%s on %s changes when it is stored: %v", condition, envelope, err)
		}
		op := when.Text("op")
		_, isNumber := number(s.Envelope.Get(rule.when[0].field))
		if opposite := map[string]string{"eq": "neq", "exists": "absent", "gt": "lte", "lt": "gte"}[op]; opposite != "" && (isNumber || op[0] == 'e') {
			when["op"] = opposite
			if other, err := ReadRule(fields); err != nil || other.Matches(s) == matches {
				t.Errorf("%s on %s is %t, and so is %s: %v", condition, envelope, matches, opposite, err)
			}
		}
	})
}
