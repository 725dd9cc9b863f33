// Package process reads processes, their labels and their cgroups from the kernel.
package process

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// Table is the kernel's view of processes.
type Table struct{ Proc, Cgroups string }

// SystemTable is the running kernel's.
func SystemTable() Table { return Table{"/proc", "/sys/fs/cgroup"} }

// Gone reports whether an error only means that the process has ended.
func Gone(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESRCH)
}

// Path names a file of a process or thread.
func (t Table) Path(pid int, name string) string {
	return filepath.Join(t.Proc, strconv.Itoa(pid), name)
}

func (t Table) read(pid int, name string) (string, error) {
	content, err := os.ReadFile(t.Path(pid, name))
	return strings.TrimRight(string(content), "\n\x00"), err
}

// Alive reports whether the process has not been reaped. Its first thread may have ended.
func (t Table) Alive(pid int) bool {
	_, err := t.read(pid, "stat")
	return !Gone(err)
}

// Label is the AppArmor label and mode of a process or thread.
func (t Table) Label(pid int) (string, error) {
	label, err := t.read(pid, "attr/apparmor/current")
	if errors.Is(err, fs.ErrNotExist) {
		return t.read(pid, "attr/current") // kernels before 5.8
	}
	return label, err
}

// Labels lists the labels that any process carries.
func (t Table) Labels() ([]string, error) {
	entries, err := os.ReadDir(t.Proc)
	if err != nil {
		return nil, err
	}
	var labels []string
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		label, err := t.Label(pid)
		if err != nil && !Gone(err) {
			return nil, err
		}
		labels = append(labels, label)
	}
	slices.Sort(labels)
	return slices.Compact(labels), nil
}

// NoNewPrivileges reports whether the process has that flag.
func (t Table) NoNewPrivileges(pid int) bool {
	status, _ := t.read(pid, "status")
	return strings.Contains(status, "\nNoNewPrivs:\t1")
}

// The runtime's helper needs milliseconds; the rest is for a node under heavy load.
const maxHelperSeconds = 60

// IsRuntimeHelper reports whether a thread belongs to `runc init`, which joins a container's cgroup
// unconfined and takes the label when it starts the workload's program.
func (t Table) IsRuntimeHelper(pid int) bool {
	commandLine, _ := t.read(pid, "cmdline")
	if arguments := strings.Split(commandLine, "\x00"); len(arguments) != 2 || arguments[1] != "init" {
		return false
	}
	stat, _ := t.read(pid, "stat")
	uptime, _ := os.ReadFile(filepath.Join(t.Proc, "uptime"))
	// The start time is the twentieth field after the name, in hundredths of a second since boot.
	fields := strings.Fields(stat[strings.LastIndex(stat, ")")+1:])
	var started, now float64
	if len(fields) < 20 {
		return false
	}
	_, err := fmt.Sscan(fields[19]+" "+string(uptime), &started, &now)
	return err == nil && now-started/100 < maxHelperSeconds
}

// Threads lists every thread in the cgroup of the container whose first process is pid, and in the
// cgroups below it. Each thread has a label of its own.
func (t Table) Threads(id string, pid int) ([]int, error) {
	root, list, err := t.cgroup(id, pid)
	if err != nil {
		return nil, err
	}
	var threads []int
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		var content []byte
		if err == nil && entry.IsDir() {
			content, err = os.ReadFile(filepath.Join(path, list))
		}
		if path != root && (Gone(err) || errors.Is(err, syscall.ENODEV)) {
			return nil // the container removed a cgroup of its own
		}
		for field := range strings.FieldsSeq(string(content)) {
			if thread, _ := strconv.Atoi(field); thread > 0 {
				threads = append(threads, thread)
			}
		}
		return err
	})
	return threads, err
}

// cgroup finds the container's folder, and the name of the file that lists threads.
func (t Table) cgroup(id string, pid int) (dir, list string, err error) {
	memberships, err := t.read(pid, "cgroup")
	if err != nil {
		return "", "", err
	}
	for line := range strings.Lines(memberships) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) != 3 {
			continue
		}
		// The first process may have moved further down, as systemd does.
		steps := strings.Split(fields[2], "/")
		at := slices.IndexFunc(steps, func(step string) bool { return strings.Contains(step, id) })
		if at < 0 {
			continue
		}
		path := filepath.Join(steps[:at+1]...)
		if fields[1] == "pids" {
			return filepath.Join(t.Cgroups, "pids", path), "tasks", nil
		}
		if fields[1] == "" {
			dir, list = filepath.Join(t.Cgroups, path), "cgroup.threads"
		}
	}
	if dir == "" {
		return "", "", fmt.Errorf("process %d is not in a cgroup of the container", pid)
	}
	return dir, list, nil
}
