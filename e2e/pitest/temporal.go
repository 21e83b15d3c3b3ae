package pitest

import (
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
)

// A Temporal is a real development server on loopback, with its database in a file.
type Temporal struct {
	Address      string
	program, dir string
	cmd          *exec.Cmd
}

// FreeAddress returns a loopback address that was open a moment ago, and is closed now.
func FreeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

// StartTemporal starts the program as a server that keeps its files in dir.
func StartTemporal(program, dir string) (*Temporal, error) {
	address, err := FreeAddress()
	if err != nil {
		return nil, err
	}
	t := &Temporal{Address: address, program: program, dir: dir}
	return t, t.Start()
}

func (t *Temporal) command(args ...string) *exec.Cmd {
	cmd := exec.Command(t.program, args...)
	cmd.Env = []string{"HOME=" + t.dir, "TEMPORAL_ADDRESS=" + t.Address, "TEMPORAL_VERSION_CHECK_DISABLED=1"}
	return cmd
}

// CLI runs one of Temporal's own commands against the server, and returns its standard output.
func (t *Temporal) CLI(args ...string) ([]byte, error) { return t.command(args...).Output() }

// Start starts a server that has been killed, and waits until it answers.
func (t *Temporal) Start() error {
	host, port, _ := net.SplitHostPort(t.Address)
	t.cmd = t.command("server", "start-dev", "--headless", "--ip", host, "--port", port, "--db-filename", filepath.Join(t.dir, "temporal.db"),
		"--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=NORMAL", "--dynamic-config-value", "frontend.enableServerVersionCheck=false")
	if err := t.cmd.Start(); err != nil {
		return err
	}
	err := Poll(func() bool {
		conn, err := net.Dial("tcp", t.Address)
		if err == nil {
			_ = conn.Close()
			_, err = t.CLI("workflow", "count")
		}
		return err == nil
	})
	if err != nil {
		t.Kill()
		return fmt.Errorf("waiting for Temporal at %s: %w", t.Address, err)
	}
	return nil
}

// Kill ends the server as a crash would.
func (t *Temporal) Kill() {
	_ = t.cmd.Process.Kill() // it may have been killed before
	_ = t.cmd.Wait()
}
