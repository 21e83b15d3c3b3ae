package web

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/pi-loop/pi-loop/internal/jsonfile"
	"github.com/pi-loop/pi-loop/internal/loomi"
)

const shortestToken = 16

// Token returns the folder's token, which it makes on first use. It can stand in an address as it is.
func Token(f loomi.Folder) (string, error) {
	unlock, err := jsonfile.Lock(filepath.Join(f.Dir, "locks", "token"))
	if err != nil {
		return "", err
	}
	defer unlock()
	path := filepath.Join(f.Dir, "web.token")
	data, err := jsonfile.Read(path)
	token := strings.TrimSpace(string(data))
	if token == "" && (err == nil || errors.Is(err, fs.ErrNotExist)) {
		token = rand.Text()
		err = jsonfile.Write(path, []byte(token+"\n"))
	}
	if err == nil {
		err = os.Chmod(path, 0o600)
	}
	if err == nil && (len(token) < shortestToken || url.QueryEscape(token) != token) {
		err = fmt.Errorf("a token has %d or more letters and digits", shortestToken)
	}
	if err != nil {
		return "", fmt.Errorf("cannot use %s: %w; remove it to get a new token", path, err)
	}
	return token, nil
}
