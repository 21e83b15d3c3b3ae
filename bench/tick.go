package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

const senders = 40

// tick measures whole processes, each over a new queue, with no other source.
func tick(binary, dir string) error {
	var times [2][]time.Duration
	var peak float64
	for range 5 {
		for i, n := range []int{5000, 50_000} {
			took, megabytes, err := tickOver(binary, dir, n)
			if err != nil {
				return err
			}
			times[i], peak = append(times[i], took), max(peak, megabytes)
		}
	}
	small, large := median(times[0]), median(times[1])
	report("a tick over 5,000", "1 s", "%.0f ms", small)
	report("a tick over 50,000", "15x, 300 MB", "%.1fx (%.0f ms), %.0f MB at most", large/small, large, peak)

	// This memory knows nobody, and counts the questions.
	script, calls := filepath.Join(dir, "scripts", "openloomi-memory.cjs"), filepath.Join(dir, "calls")
	const counter = `if (process.argv[2] === "search-memory") require("fs").appendFileSync(__dirname + "/../calls", "."); console.log("{}")`
	if err := errors.Join(os.MkdirAll(filepath.Dir(script), 0o700), os.WriteFile(script, []byte(counter), 0o600)); err != nil {
		return err
	}
	took, _, err := tickOver(binary, dir, 5000, "OPENLOOMI_MEMORY_DIR="+dir)
	asked, _ := os.ReadFile(calls)
	report("memory look-ups", "1 a sender", "%d for 5,000 signals from %d senders (%d ms in all)", len(asked), senders, took.Milliseconds())
	return err
}

func tickOver(binary, dir string, n int, env ...string) (took time.Duration, megabytes float64, err error) {
	queue := filepath.Join(dir, "queue")
	defer os.RemoveAll(queue)
	command := func(args ...string) *exec.Cmd {
		cmd := exec.Command(binary, append([]string{"loomi", "--data-dir", queue}, args...)...)
		cmd.Env, cmd.Stderr = append([]string{"HOME=" + dir, "PATH=" + os.Getenv("PATH")}, env...), os.Stderr
		return cmd
	}
	var input bytes.Buffer
	for i := range n {
		label := map[bool]string{true: "CATEGORY_PROMOTIONS", false: "INBOX"}[i%10 == 0]
		fmt.Fprintf(&input, `{"source":"gmail","type":"email","payload":{"messageId":"m%d","threadId":"t%[1]d","from":"Team <team%d@example.com>",`+
			`"subject":"Please review item %[1]d","snippet":"Could you look at the figures for item %[1]d before Friday? The notes are attached.","labels":[%[3]q]}}`+"\n",
			i, i/10%senders, label)
	}
	inject, run := command("inject", "-"), command("tick")
	inject.Stdin = &input
	if err := errors.Join(command("config", "set", "enableSources.github=false", "enableSources.composio=false").Run(), inject.Run()); err != nil {
		return 0, 0, err
	}
	began := time.Now()
	out, err := run.Output()
	if took = time.Since(began); err == nil && !bytes.HasPrefix(out, fmt.Appendf(nil, "%d new decisions", n*9/10)) {
		err = fmt.Errorf("the tick said %.80q", out)
	}
	if err != nil {
		return 0, 0, err
	}
	return took, peakMegabytes(run.ProcessState), nil
}
