package install

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// Daemon is the running dockerd.
type Daemon interface {
	// Arguments is its command line.
	Arguments() ([]string, error)
	// Reload makes it read its settings again, which restarts no container.
	Reload() error
}

// pidFileDaemon finds dockerd by its pid file. The socket's owner may be systemd.
type pidFileDaemon struct{ path string }

func (d pidFileDaemon) pid() (int, error) {
	content, err := os.ReadFile(d.path)
	if err != nil {
		return 0, fmt.Errorf("cannot find dockerd; name its pid file with --docker-pid-file: %w", err)
	}
	pid, _ := strconv.Atoi(strings.TrimSpace(string(content)))
	if name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid)); string(name) != "dockerd\n" {
		return 0, fmt.Errorf("%s does not name a running dockerd", d.path)
	}
	return pid, nil
}

func (d pidFileDaemon) Arguments() ([]string, error) {
	pid, err := d.pid()
	if err != nil {
		return nil, err
	}
	line, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return strings.Split(string(line), "\x00"), err
}

func (d pidFileDaemon) Reload() error {
	pid, err := d.pid()
	if err != nil {
		return err
	}
	return syscall.Kill(pid, syscall.SIGHUP)
}

// option finds `--name VALUE` or `--name=VALUE`.
func option(arguments []string, name string) string {
	for at, argument := range slices.Backward(arguments) {
		if value, joined := strings.CutPrefix(argument, name+"="); joined {
			return value
		}
		if argument == name && at+1 < len(arguments) {
			return arguments[at+1]
		}
	}
	return ""
}

// systemctl is nil where systemd does not run.
func systemctl() func(arguments ...string) error {
	if _, err := os.Stat("/run/systemd/system"); err != nil {
		return nil
	}
	return func(arguments ...string) error {
		if output, err := exec.Command("systemctl", arguments...).CombinedOutput(); err != nil {
			return errors.Join(fmt.Errorf("systemctl %s: %w", strings.Join(arguments, " "), err), errors.New(string(output)))
		}
		return nil
	}
}
