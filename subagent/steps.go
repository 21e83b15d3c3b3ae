package subagent

import "bytes"

// A Step is one thing that an agent said or did.
type Step struct {
	// Kind is "text", "tool", "result" or "error".
	Kind string `json:"kind"`
	Text string `json:"text"`
}

// Steps interprets one line of a job's stdout file. runner is as for [Named].
func Steps(runner string, line []byte) []Step {
	line = bytes.TrimRight(line, "\r\n")
	switch Named(runner).(type) {
	case Pi:
		return readPi(line, true).steps
	case claude:
		return readClaude(line, true).steps
	case codex:
		return readCodex(line, true).steps
	}
	return []Step{{"text", string(line)}}
}
