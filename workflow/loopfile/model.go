package loopfile

import (
	"cmp"
	"slices"
	"strings"
)

// runnerOf returns the agent that does a step, and its model in that agent's terms.
func (doc *document) runnerOf(s *step) (runner, model string) {
	own := s.args.(agentArgs).model
	named, model := splitModel(cmp.Or(own, doc.model))
	switch s.action {
	case "codexCli":
		if named, model = splitModel(own); named != "codex" {
			model = own // codex has names such as gpt-oss:20b
		}
		return "codex", model
	case "claudeCli", "pi":
		if runner = strings.TrimSuffix(s.action, "Cli"); named == runner && (runner != "pi" || hasProvider(cmp.Or(own, doc.model))) {
			return runner, model
		} else if own == "" && hasProvider(doc.model) {
			return runner, "" // the front matter's model is for other steps
		}
		return runner, strings.TrimSpace(cmp.Or(own, doc.model))
	case "verify":
		if doc.forPi && !hasProvider(cmp.Or(own, doc.model)) {
			return "pi", strings.TrimSpace(cmp.Or(own, doc.model))
		}
	}
	return cmp.Or(named, "claude"), model
}

// hasProvider tells "openai:gpt-5" from pi's own "sonnet:high".
func hasProvider(s string) bool {
	provider, _, _ := strings.Cut(strings.ToLower(strings.TrimSpace(s)), ":")
	return slices.Contains([]string{"claude-code", "claude", "codex", "pi", "anthropic", "openai"}, provider)
}

// splitModel reads "provider:model". runner is empty if there is no provider. One that is not known is pi's to find.
func splitModel(s string) (runner, model string) {
	s = strings.TrimSpace(s)
	provider, model, found := strings.Cut(s, ":")
	switch provider = strings.ToLower(provider); {
	case provider == "claude-code", provider == "claude":
		return "claude", model
	case provider == "codex", provider == "pi":
		return provider, model
	case found:
		return "pi", provider + "/" + model
	}
	return "", s
}
