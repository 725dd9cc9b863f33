// Package audit reads AppArmor's records from the kernel, attributes them to containers, folds
// repeats and keeps them until the console has them.
package audit

import (
	"bytes"
	"encoding/hex"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"stockade/node-agent/internal/apparmor"
	"stockade/node-agent/internal/wire"
)

// record is one AppArmor audit record about an access.
type record struct {
	time    time.Time
	fields  map[string][]byte
	profile apparmor.Name
	// likeness is equal for records that differ only in time and process id.
	likeness string
}

var (
	stamp    = regexp.MustCompile(`^audit\((\d+)\.(\d{3}):\d+\): `)
	verdicts = []string{"DENIED", "ALLOWED", "AUDIT", "KILL"}
	// The kernel writes these in hex, without quotes, when they hold a space, a quote or non-ASCII.
	// So no value can pose as another field.
	mayBeHex = []string{
		"name", "comm", "profile", "namespace", "label", "peer", "target", "srcname", "fstype",
		"trans", "options", "addr", "peer_addr", "execpath", "olabel", "tcontext", "ns",
	}
)

// parse returns false for other modules' records, and for AppArmor's on loading policy.
func parse(raw []byte) (record, bool) {
	header := stamp.FindSubmatch(raw)
	if header == nil {
		return record{}, false
	}
	seconds, _ := strconv.ParseInt(string(header[1]), 10, 64)
	milliseconds, _ := strconv.ParseInt(string(header[2]), 10, 64)
	parsed := record{time: time.UnixMilli(seconds*1000 + milliseconds), fields: map[string][]byte{}}
	var likeness []byte
	for rest := raw[len(header[0]):]; len(rest) > 0; {
		before := rest
		var (
			key   string
			value []byte
		)
		key, value, rest = nextField(rest)
		if _, repeated := parsed.fields[key]; !repeated && key != "" {
			parsed.fields[key] = value
		}
		if key != "pid" {
			likeness = append(likeness, before[:len(before)-len(rest)]...)
		}
	}
	parsed.likeness = string(likeness)
	parsed.profile = profileOf(parsed.fields)
	return parsed, slices.Contains(verdicts, string(parsed.fields["apparmor"]))
}

func nextField(text []byte) (key string, value, rest []byte) {
	before, text, found := bytes.Cut(text, []byte("="))
	if !found {
		return "", nil, nil
	}
	key = wire.Text(string(before[bytes.LastIndexByte(before, ' ')+1:]))
	if quoted, isQuoted := bytes.CutPrefix(text, []byte(`"`)); isQuoted {
		value, rest, _ = bytes.Cut(quoted, []byte(`"`))
		return key, value, rest
	}
	value, rest, _ = bytes.Cut(text, []byte(" "))
	if slices.Contains(mayBeHex, key) {
		if decoded, err := hex.AppendDecode(nil, value); err == nil {
			value = decoded
		}
	}
	return key, value, rest
}

// profileOf never looks at the pid: the process may be gone, or the runtime's.
func profileOf(fields map[string][]byte) apparmor.Name {
	if profile, present := fields["profile"]; present {
		return apparmor.Name{Namespace: strings.TrimPrefix(string(fields["namespace"]), "root//"), Profile: string(profile)}
	}
	// A record for a whole stack has a container, whose host layer sorts first, and no one layer.
	if part := apparmor.ParseLabel(string(fields["label"]))[0]; part.Namespace == "" && part.Owner() != "" {
		return apparmor.Name{Profile: "stockade-stack-" + part.Owner()}
	}
	return apparmor.Name{}
}
