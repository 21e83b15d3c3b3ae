package loopfile

import (
	"slices"
	"strings"
	"unicode"
)

// read cuts a file into its front matter and its steps. Line numbers are indexes plus one.
func (r reader) read(source string, depth int) {
	lines := strings.Split(source, "\n")
	isRule := func(line string) bool { return strings.TrimRight(line, " \t") == "---" }
	isHeading := func(line string) bool { return strings.HasPrefix(line, "## ") }
	at := max(0, slices.IndexFunc(lines, func(line string) bool { return strings.TrimSpace(line) != "" }))
	if !isRule(lines[at]) {
		r.fail(at+1, "the front matter is missing; begin the file with the three lines `---`, `name: NAME` and `---`")
	} else if n := slices.IndexFunc(lines[at+1:], isRule); n < 0 {
		r.fail(at+1, "the front matter does not end; add a `---` line before the first step")
	} else {
		if front := r.mapping(lines[at+1:at+1+n], at+1); front != nil {
			r.frontMatter(front)
		}
		at += n + 2
	}

	names, sections := map[string]int{}, 0
	for end := at; at < len(lines) && len(r.problems) < maxFindings; at = end {
		if end++; strings.TrimSpace(lines[at]) == "" {
			continue
		}
		for end < len(lines) && !isHeading(lines[end]) {
			end++
		}
		// What comes before the first heading is a title or prose, unless it has an action.
		if !isHeading(lines[at]) && !hasAction(lines[at:end]) {
			continue
		}
		sections++
		heading := strings.TrimFunc(strings.TrimPrefix(strings.TrimSpace(lines[at]), "##"), unicode.IsSpace)
		if fields := r.mapping(lines[at+1:end], at+1); fields != nil {
			r.doc.steps = append(r.doc.steps, r.step(fields, heading, names, depth))
		}
	}
	if sections == 0 {
		r.fail(len(strings.Split(strings.TrimRight(source, "\n"), "\n")), "the file has no steps; add a `## name` line, and under it `action: …`")
	}
}

// hasAction finds a step whose heading is mistyped. Under prose, what is indented by four is an example.
func hasAction(lines []string) bool {
	headed := strings.HasPrefix(strings.TrimSpace(lines[0]), "## ")
	return slices.ContainsFunc(lines[1:], func(line string) bool {
		return strings.HasPrefix(strings.TrimSpace(line), "action:") && (headed || !strings.HasPrefix(line, "    ") && line[0] != '\t')
	})
}

// mapping parses the lines under the one numbered heading, and returns nil after a problem.
func (r reader) mapping(lines []string, heading int) *node {
	whole := strings.Join(lines, "\n")
	source := strings.TrimLeftFunc(whole, unicode.IsSpace)
	lead := whole[:len(whole)-len(source)]
	p := piece{
		reader: r, source: strings.TrimSpace(source) + "\n", above: heading + strings.Count(lead, "\n"),
		indented: lead != "" && !strings.HasSuffix(lead, "\n"),
	}
	switch root := p.parse(); {
	case root == nil:
	case root.kind == mapKind, root.kind == nullKind:
		return &node{kind: mapKind, line: heading, pairs: root.pairs}
	default:
		r.fail(root.line, "this is not `key: value`; put a blank after the colon, and begin a line of prose with #")
	}
	return nil
}
