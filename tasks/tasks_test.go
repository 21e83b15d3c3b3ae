package tasks_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pi-loop/pi-loop/tasks"
)

func ids(list []tasks.Task, err error) string {
	var ids []string
	for _, t := range list {
		ids = append(ids, t.ID)
	}
	return strings.TrimSuffix(fmt.Sprint(ids, err), " <nil>")
}

func add(t *testing.T, s *tasks.Store, n int) {
	for range n {
		if _, err := s.Create(tasks.Edit{Subject: "work"}, nil); err != nil {
			t.Error(err)
		}
	}
}

func TestAutoClear(t *testing.T) {
	for when, want := range map[string]string{"never": "[1 2][1 2]", "on_list_complete": "[1 2][]", "on_task_complete": "[2][]"} {
		s, got := &tasks.Store{AutoClear: func() string { return when }}, ""
		add(t, s, 2)
		for _, id := range []string{"1", "2"} {
			_, _ = s.Update(id, tasks.Edit{Status: tasks.Completed})
			got += ids(s.List())
		}
		_, err := s.Update("1", tasks.Edit{Status: tasks.Pending})
		var kinds []string
		for _, c := range s.Changes() {
			kinds = append(kinds, c.Kind)
		}
		if got != want || err != nil || fmt.Sprint(kinds) != "[created created completed completed reopened]" {
			t.Errorf("%s: got %s, %v, %v", when, got, kinds, err)
		}
	}
}

func TestSorted(t *testing.T) {
	list := []tasks.Task{
		{ID: "10", Status: tasks.InProgress, UpdatedAt: 2}, {ID: "2", Status: tasks.Completed, UpdatedAt: 3}, {ID: "9", Status: tasks.Pending, UpdatedAt: 1},
	}
	for order, want := range map[string]string{"id": "[2 9 10]", "status": "[10 9 2]", "recent": "[2 10 9]", "oldest": "[9 10 2]"} {
		if got := ids(tasks.Sorted(list, order), nil); got != want {
			t.Errorf("%s: got %s, want %s", order, got, want)
		}
	}
}

func TestWritersShareOneFile(t *testing.T) {
	dir := t.TempDir()
	watcher := tasks.Open(dir, "")
	_, _ = watcher.List()
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		t.Error("reading made a file")
	}
	var writers sync.WaitGroup
	for range 3 {
		writers.Go(func() { add(t, tasks.Open(dir, ""), 3) })
	}
	writers.Wait()
	if got := ids(watcher.List()); got != "[1 2 3 4 5 6 7 8 9]" || len(watcher.Changes()) != 9 {
		t.Errorf("got %s", got)
	}
}

func TestFilesAsTheyAreFound(t *testing.T) {
	const task = `{"id":"4","subject":"s","status":"pending","mine":[1]`
	for content, want := range map[string]string{
		"\ufeff{\"nextId\":2,\r\n\"extra\":true,\"tasks\":[" + task + "}]}": "",
		`{"nextId":5,"tasks":[` + task + `,"blockedBy":[]}]}`:               "pi-tasks",
		`{"version":2,"tasks":[]}`:                                          "upgrade pi-loop",
		`{"tasks":[`:                                                        "left as it is",
		`{}`:                                                                `no "tasks"`,
	} {
		dir := t.TempDir()
		path := filepath.Join(dir, ".pi", "tasks", "tasks.json")
		_ = os.MkdirAll(filepath.Dir(path), 0o700)
		_ = os.WriteFile(path, []byte(content), 0o600)
		made, err := tasks.Open(dir, "").Create(tasks.Edit{Subject: "new"}, nil)
		saved, _ := os.ReadFile(path)
		if want == "" && (err != nil || made.ID != "5" || !strings.Contains(string(saved), `"mine"`) || !strings.Contains(string(saved), `"extra"`)) ||
			want != "" && (!strings.Contains(fmt.Sprint(err), want) || string(saved) != content) {
			t.Errorf("%s: got %v and %s", content, err, saved)
		}
	}
}

func TestAClaimHoldsUntilItsLeaseEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &tasks.Store{}
		add(t, s, 1)
		rival := tasks.Claim{OwnerSessionID: "b", OwnerRuntimeID: "b"}
		held, _, err := s.Claim("1", tasks.Claim{OwnerSessionID: "a", OwnerRuntimeID: "a"}, time.Minute)
		if err != nil {
			t.Fatal(err)
		}
		time.Sleep(50 * time.Second)
		_, _ = s.Heartbeat("1", held.Claim.ID, time.Minute)
		time.Sleep(50 * time.Second)
		_, _, taken := s.Claim("1", rival, time.Minute)
		_, updated := s.Update("1", tasks.Edit{Status: tasks.Completed})
		if _, deleted := s.Delete("1", ""); taken == nil || updated == nil || deleted == nil || ids(s.List()) != "[1]" {
			t.Errorf("got %v, %v, %v", taken, updated, deleted)
		}
		time.Sleep(11 * time.Second)
		if got, _, err := s.Claim("1", rival, time.Minute); err != nil || got.Claim.Attempt != 2 {
			t.Errorf("got %+v, %v", got, err)
		}
	})
}
