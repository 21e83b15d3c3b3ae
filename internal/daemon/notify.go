package daemon

import (
	"context"
	"errors"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/pi-loop/pi-loop/internal/alert"
)

const desktop = "desktop"

// Targets are where findings and failures go: "desktop", or the addresses of Slack-compatible webhooks.
type Targets []string

// Check refuses a target that is neither. Its error does not repeat an address, which is a secret.
func (targets Targets) Check() error {
	for _, target := range targets {
		address, err := url.Parse(target)
		if !strings.EqualFold(target, desktop) && (err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https") {
			return errors.New("--notify takes the word desktop, or a webhook's whole address, from https:// on")
		}
	}
	return nil
}

func (targets Targets) send(project string, cards []alert.Card) (err error) {
	for _, target := range targets {
		if !strings.EqualFold(target, desktop) {
			err = errors.Join(err, alert.Post(context.Background(), target, "pi-loop in "+filepath.Base(project), cards))
			continue
		}
		var lines []string
		for _, card := range cards {
			lines = append(lines, strings.TrimSuffix(card.Title+": "+card.Text, ": "))
		}
		err = errors.Join(err, alert.Desktop("pi-loop", lines...))
	}
	return err
}
