//go:build agents && linux

// Package runners holds every runner to one contract, with the real programs and a scripted model. The tests run in
// a network namespace that has only loopback, so that no agent can reach its maker.
package runners

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == "serve" {
		serveStdio()
		return
	}
	if os.Getenv("IN_NAMESPACE") != "" {
		if err := raiseLoopback(); err != nil {
			panic(err)
		}
		m.Run()
		return
	}
	home, err := os.MkdirTemp("", "pi-loop-runners")
	tools, _ := filepath.Abs("../../.tools/bin")
	if err != nil {
		panic(err)
	}
	cmd := exec.Command(os.Args[0], os.Args[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.Env = []string{"IN_NAMESPACE=1", "HOME=" + home, "PATH=" + tools + ":" + os.Getenv("PATH"), "CI=" + os.Getenv("CI")}
	cmd.Env = append(cmd.Env, fmt.Sprint("REAL_UID=", os.Getuid()))
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	err = cmd.Run()
	_ = os.RemoveAll(home)
	if cmd.ProcessState == nil {
		fmt.Println("skipped: this machine gives no network namespace:", err)
		os.Exit(min(len(os.Getenv("CI")), 1))
	}
	os.Exit(cmd.ProcessState.ExitCode())
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}
