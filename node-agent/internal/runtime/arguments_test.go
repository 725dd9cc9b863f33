package runtime

import (
	"strings"
	"testing"
)

func TestRuncCommandLinesAreUnderstood(t *testing.T) {
	for line, want := range map[string]string{
		"--root /r --log /l --log-format json --systemd-cgroup create --bundle /b --pid-file /p --no-pivot ID": "create ID /r /b",
		"--root=/r --debug run -d -b=/b --preserve-fds 2 ID":                                                   "run ID /r /b",
		"--root create create ID --bundle /b":                                                                  "create ID create /b",
		"exec -t -e A=b --user 0 ID ls --bundle /x":                                                            "exec ID /run/runc .",
		"delete --force -- ID":                                                                                 "delete ID /run/runc .",
		"--version":                                                                                            "  /run/runc .",
	} {
		parsed := parseCall(strings.Fields(line))
		if got := strings.Join([]string{parsed.command, parsed.id, parsed.options["root"], parsed.options["bundle"]}, " "); got != want {
			t.Errorf("%s gives %q", line, got)
		}
	}
}
