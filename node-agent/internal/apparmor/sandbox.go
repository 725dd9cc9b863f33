package apparmor

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	nobody = 65534
	// Go cannot set a child's limits before it runs. These are 512 MiB and a minute of CPU.
	withLimits = `ulimit -v 524288 && ulimit -t 60 && exec "$@"`
	shell      = "/bin/sh"
)

// Besides its input, the parser needs its libraries and the kernel's version.
var parserNeeds = []string{"/lib", "/lib64", "/usr/lib", "/usr/lib64", "/etc/ld.so.cache", os.DevNull, "/proc/sys/kernel/osrelease"}

// sandboxed runs a command on text that a container wrote: as nobody, with no network, with bounded
// time and memory, writing no file and reading only the given ones.
func sandboxed(readable ...string) func(*exec.Cmd) error {
	return func(command *exec.Cmd) error {
		allowed := slices.Concat(readable, parserNeeds, []string{command.Path, shell})
		command.Path, command.Args = shell, append([]string{shell, "-c", withLimits, shell}, command.Args...)
		if os.Geteuid() == 0 {
			command.SysProcAttr = &syscall.SysProcAttr{
				Credential: &syscall.Credential{Uid: nobody, Gid: nobody},
				Cloneflags: unix.CLONE_NEWNET | unix.CLONE_NEWPID | unix.CLONE_NEWIPC,
			}
		}
		started := make(chan error)
		go func() {
			// Landlock binds this thread and its children. Never unlocked, it ends with the goroutine.
			runtime.LockOSThread()
			err := restrictThread(allowed)
			if err == nil {
				err = command.Start()
			}
			started <- err
		}()
		if err := <-started; err != nil {
			return err
		}
		return command.Wait()
	}
}

func restrictThread(readable []string) error {
	// Every right of Landlock's first version.
	attributes := unix.LandlockRulesetAttr{Handled_access_fs: unix.LANDLOCK_ACCESS_FS_MAKE_SYM<<1 - 1}
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attributes)), unsafe.Sizeof(attributes), 0)
	if errno != 0 {
		return fmt.Errorf("this kernel has no Landlock: %w", errno)
	}
	defer unix.Close(int(ruleset))
	for _, path := range readable {
		info, err := os.Stat(path)
		if err != nil {
			continue
		}
		descriptor, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
		if err != nil {
			return err
		}
		rule := unix.LandlockPathBeneathAttr{
			Allowed_access: unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_EXECUTE, Parent_fd: int32(descriptor),
		}
		if info.IsDir() {
			rule.Allowed_access |= unix.LANDLOCK_ACCESS_FS_READ_DIR
		}
		_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
		unix.Close(descriptor)
		if errno != 0 {
			return fmt.Errorf("cannot let the parser read %s: %w", path, errno)
		}
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0); errno != 0 {
		return errno
	}
	return nil
}
