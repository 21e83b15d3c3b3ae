// Package workflow runs named steps over shared state, and keeps their progress in a journal that survives a crash.
// Start with [Workflow] and [Step].
//
// A run with [Options.Journal] appends a record whenever a step finishes, at any depth. Running the workflow again on
// that file resumes it: a finished step is not called, and what it wrote to the state is applied from its record. An
// unfinished step is called again from its first line, on the state that it first saw. So whatever must not happen
// twice belongs in a step of its own, and whatever changes the outside world belongs in an [Effect].
//
// The journal is the only truth. One process runs it at a time, while any other may [Inspect] it or [Deliver] to it.
// Later releases read the journals of earlier ones.
package workflow
