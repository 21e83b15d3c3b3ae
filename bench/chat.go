package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/pi-loop/pi-loop/e2e/pitest"
	"github.com/pi-loop/pi-loop/e2e/scripted"
	"github.com/pi-loop/pi-loop/loop"
	"github.com/pi-loop/pi-loop/settings"
)

const samples = 21

// startup alternates the two, so that a change in the machine's load falls on both. The first round fills pi's
// cache of compiled extensions, and is not counted.
func (p pair) startup(loops int) error {
	if err := p.store(loops); err != nil {
		return err
	}
	var times [2][]time.Duration
	for round := range samples + 1 {
		for i, box := range []*pitest.Sandbox{p.bare, p.attached} {
			began := time.Now()
			pi, err := box.StartRPC()
			if err != nil {
				return err
			}
			if round > 0 {
				times[i] = append(times[i], time.Since(began))
			}
			if err := pi.Quit(); err != nil {
				return err
			}
		}
	}
	bare, attached := median(times[0]), median(times[1])
	report(fmt.Sprintf("start-up, %d loops", loops), "+10%", "%+.1f%% (%.0f ms, bare %.0f ms)", (attached/bare-1)*100, attached, bare)
	return nil
}

// store gives the attached pi's project n loops that are not due.
func (p pair) store(n int) error {
	err := settings.Set(p.attached.Project, "maxLoops", "250")
	for ; n > 0 && err == nil; n-- {
		_, err = p.attached.CLI("create", "1d", "another loop")
	}
	return err
}

// turn sends a message, and returns the request that it caused once the agent has answered.
func turn(box *pitest.Sandbox, pi *pitest.Pi, message string) (scripted.Request, error) {
	events, requests := len(pi.Events.All()), len(box.Requests.All())
	_, err1 := pi.Call("prompt", map[string]any{"message": message, "streamingBehavior": "followUp"})
	_, _, err2 := pi.Events.Wait(events, func(e pitest.Event) bool { return e.Type == "agent_end" })
	request, _, err3 := box.Requests.Wait(requests, func(scripted.Request) bool { return true })
	return request, errors.Join(err1, err2, err3)
}

// latency fires one loop of a full store, and then reads the memory that this took.
func (p pair) latency(loops int) error {
	bare, err := p.bare.StartRPC()
	if err != nil {
		return err
	}
	defer bare.Kill()
	var typed []time.Duration
	for range samples {
		time.Sleep(time.Second) // as idle as the other is between its fires
		sent := time.Now()
		request, err := turn(p.bare, bare, "check the deploy")
		if err != nil {
			return err
		}
		typed = append(typed, request.At.Sub(sent))
	}

	pi, err := p.attached.StartRPC()
	if err != nil {
		return err
	}
	defer pi.Kill()
	err = settings.Set(p.attached.Project, "maxLoops", "250")
	for i := 1; i < loops && err == nil; i++ {
		_, err = pi.Type("/loop 1d another loop")
	}
	if err != nil {
		return err
	}
	_, err1 := pi.Type(fmt.Sprint("/loop 1s check the deploy --max-fires ", samples))
	_, _, err2 := pi.Events.Wait(0, func(e pitest.Event) bool { return strings.Contains(e.Notice(), "is completed") })
	runs, err3 := history(p.attached, strconv.Itoa(loops))
	if err := errors.Join(err1, err2, err3); err != nil {
		return err
	}
	var late []time.Duration
	for i, request := range p.attached.Requests.All() {
		late = append(late, request.At.Sub(runs[i].ScheduledAt))
	}
	report(fmt.Sprintf("due to request, %d loops", loops), "25 ms", "%.1f ms, %.2fx a typed prompt in bare pi (%.1f ms)", median(late), median(late)/median(typed), median(typed))

	ours, err1 := resident(runs[0].Owner.PID)
	theirs, err2 := resident(bare.Process().Pid)
	report("resident memory", "20 MB", "%.1f MB (%.1f its own), %.2fx bare pi (%.0f MB)", ours, memory(runs[0].Owner.PID, "RssAnon"), ours/theirs, theirs)
	return errors.Join(err1, err2)
}

func history(box *pitest.Sandbox, id string) (runs []loop.Run, err error) {
	out, err := box.CLI("history", id, "--json")
	if err == nil {
		err = json.Unmarshal([]byte(out), &runs)
	}
	return runs, err
}

func size(p pair) error {
	const prompt = "check the deploy"
	var sizes [2]int
	for i, box := range []*pitest.Sandbox{p.bare, p.attached} {
		pi, err := box.StartRPC()
		if err != nil {
			return err
		}
		defer pi.Kill()
		request, err := turn(box, pi, prompt)
		if sizes[i] = request.Size; err == nil && box == p.attached {
			_, err = pi.Type("/loop 1s " + prompt)
		}
		if err != nil {
			return err
		}
	}
	report("added to each request", "4,000 bytes", "%d bytes (bare: %d)", sizes[1]-sizes[0], sizes[0])
	fired, _, err := p.attached.Requests.Wait(1, func(scripted.Request) bool { return true })
	report("around a fired prompt", "150 bytes", "%d bytes", len(fired.Prompt())-len(prompt))
	return err
}
