package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/pi-loop/pi-loop/workflow"
)

// longJournal measures whether a checkpoint costs the same however many came before it.
func longJournal(_, dir string) error {
	output := strings.Repeat("x", 100)
	took, size := map[int][]time.Duration{}, map[int]int64{}
	for round := range 7 {
		for _, n := range []int{1_000, 10_000} {
			flow := &workflow.Workflow{Name: "long"}
			for i := range n {
				flow.Steps = append(flow.Steps, workflow.Step{
					Name: fmt.Sprint("step-", i),
					Run:  func(context.Context, *workflow.Scope) (any, error) { return output, nil },
				})
			}
			path := filepath.Join(dir, fmt.Sprintf("%d-%d.jsonl", n, round))
			began := time.Now()
			if _, err := flow.Run(context.Background(), workflow.Options{Journal: path, KeepJournal: true}); err != nil {
				return err
			}
			took[n] = append(took[n], time.Since(began))
			info, err := os.Stat(path) // The file is only appended to, so its size is all that was written.
			if err != nil {
				return err
			}
			size[n] = info.Size()
		}
	}
	short, long := median(took[1_000]), median(took[10_000])
	report("journal of 10,000 steps", "under 10 MB", "%.2f MB", float64(size[10_000])/1e6)
	report("10,000 steps against 1,000", "at most 12 times", "%.0f ms against %.0f ms, %.1f times", long, short, long/short)
	return nil
}
