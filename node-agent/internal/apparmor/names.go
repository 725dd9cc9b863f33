// Package apparmor compiles artefacts with apparmor_parser, checks the result, loads it and reads
// it back from the kernel.
package apparmor

import (
	"regexp"
	"strings"
)

// Name identifies a profile, hat or child.
type Name struct {
	// Namespace is empty for the root namespace; nested ones are joined by `//`.
	Namespace string `json:"namespace,omitempty"`
	// Profile is the full name, such as `parent//child`.
	Profile string `json:"profile"`
}

const separator = "//"

var (
	containerID = regexp.MustCompile(`^[0-9a-f]{64}$`)
	ownedName   = regexp.MustCompile(`^stockade-(?:[a-z][a-z0-9]*-)?([0-9a-f]{64})$`)
)

// IsContainerID reports whether text has the form of a runtime's container id.
func IsContainerID(text string) bool { return containerID.MatchString(text) }

func (n Name) String() string {
	if n.Namespace == "" {
		return n.Profile
	}
	return ":" + n.Namespace + ":" + n.Profile
}

// Top is the top-level profile that n is, or descends from.
func (n Name) Top() Name {
	top, _, _ := strings.Cut(n.Profile, separator)
	return Name{n.Namespace, top}
}

// Owner is the id of the container that the name belongs to, or empty. Inside a namespace the
// profile's name counts for nothing, because a container may have chosen it.
func (n Name) Owner() string {
	if n.Namespace != "" {
		if outermost, _, _ := strings.Cut(n.Namespace, separator); IsContainerID(outermost) {
			return outermost
		}
		return ""
	}
	if match := ownedName.FindStringSubmatch(n.Top().Profile); match != nil {
		return match[1]
	}
	return ""
}

// ParseLabel splits a label such as `host//&:ns:app` into its profiles.
func ParseLabel(label string) []Name {
	var names []Name
	for part := range strings.SplitSeq(label, "//&") {
		name := Name{Profile: part}
		if qualified, ok := strings.CutPrefix(part, ":"); ok {
			namespace, profile, _ := strings.Cut(qualified, ":")
			name = Name{namespace, strings.TrimPrefix(profile, separator)}
		}
		names = append(names, name)
	}
	return names
}

// WithoutMode cuts the mode from a process's label: `name (enforce)` gives `name`.
func WithoutMode(shown string) string {
	if at := strings.LastIndex(shown, " ("); at >= 0 && strings.HasSuffix(shown, ")") {
		return shown[:at]
	}
	return shown
}
