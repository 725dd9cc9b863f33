package apparmor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	policyFolder   = "etc/apparmor.d"
	maxFolderBytes = 8 << 20
	maxFolderFiles = 2000
	maxCandidates  = 200
	maxSourceBytes = 256 << 10
)

// Source is text that is proved to be what a loaded profile was compiled from.
type Source struct{ Path, Text string }

// FindSources looks in the `/etc/apparmor.d` under a container's root for the text of top-level
// profiles that it loaded. The kernel keeps no text, so a file counts only if it compiles to the
// kernel's hash for the profile and for each of its children, and to nothing more under that name.
func (p Parser) FindSources(ctx context.Context, root string, loaded []Loaded) (map[Name]Source, error) {
	// Not under Scratch, which only root may enter.
	base, err := os.MkdirTemp("", "stockade-sources-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(base)
	candidates, err := copyPolicyFolder(root, base)
	if err != nil {
		return nil, err
	}
	families := map[Name][]Loaded{}
	for _, profile := range loaded {
		families[profile.Top()] = append(families[profile.Top()], profile)
	}
	sources, start := map[Name]Source{}, sandboxed(base, p.Features)
	var problem error
	for _, candidate := range candidates[:min(len(candidates), maxCandidates)] {
		if !slices.ContainsFunc(loaded, func(profile Loaded) bool { return strings.Contains(candidate.Text, profile.Top().Profile) }) {
			continue
		}
		// What is reported is the very text that was compiled.
		flat, err := p.run(ctx, base, candidate.Text, start, "--preprocess")
		if err != nil || len(flat) > maxSourceBytes {
			problem = err
			continue
		}
		output, err := p.run(ctx, base, string(flat), start, "--stdout")
		compiled, _ := ReadCompiled(output)
		for top, family := range families {
			if err == nil && compilesTo(compiled, top, family) {
				sources[top] = Source{candidate.Path, string(flat)}
			}
		}
	}
	return sources, problem
}

func compilesTo(compiled []Compiled, top Name, family []Loaded) bool {
	matched := 0
	for _, profile := range compiled {
		if profile.Top().Profile != top.Profile {
			continue
		}
		if !slices.ContainsFunc(family, func(loaded Loaded) bool { return profile.HasHash(loaded.Hash) }) {
			return false
		}
		matched++
	}
	return matched == len(family)
}

// copyPolicyFolder returns the files at the top of the folder. It leaves links and devices alone.
func copyPolicyFolder(containerRoot, base string) ([]Source, error) {
	root, err := os.OpenRoot(containerRoot)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	var (
		candidates []Source
		files      int
		room       = maxFolderBytes
		visit      func(relative string) error
	)
	visit = func(relative string) error {
		if files++; files > maxFolderFiles || room < 0 {
			return errors.New("the container's /" + policyFolder + " is too large to search")
		}
		content, names, err := readSafely(root, filepath.Join(policyFolder, relative), room+1)
		copied := filepath.Join(base, relative)
		switch {
		case err != nil:
			return nil
		case names != nil:
			err = os.MkdirAll(copied, 0o700)
		default:
			room, err = room-len(content), os.WriteFile(copied, content, 0o600)
			if filepath.Dir(relative) == "." {
				candidates = append(candidates, Source{filepath.Join("/", policyFolder, relative), string(content)})
			}
		}
		if err == nil && os.Geteuid() == 0 {
			// Only the group, so that no other process of that user can change the copy under us.
			err = errors.Join(os.Lchown(copied, 0, nobody), os.Chmod(copied, 0o750))
		}
		for _, name := range names {
			if err == nil {
				err = visit(filepath.Join(relative, name))
			}
		}
		return err
	}
	err = visit(".")
	return candidates, err
}

// readSafely reads a regular file or lists a folder. It looks before it opens, through a handle
// that the container cannot swap, because merely opening a device can have effects.
func readSafely(root *os.Root, path string, limit int) (content []byte, names []string, err error) {
	handle, err := root.OpenFile(path, unix.O_PATH, 0)
	if err != nil {
		return nil, nil, err
	}
	defer handle.Close()
	info, err := handle.Stat()
	if err != nil || !info.IsDir() && !info.Mode().IsRegular() {
		return nil, nil, fs.ErrInvalid
	}
	file, err := os.Open(fmt.Sprintf("/proc/self/fd/%d", handle.Fd()))
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	if info.IsDir() {
		names, err = file.Readdirnames(maxFolderFiles + 1)
		slices.Sort(names)
		return nil, names, err
	}
	content, err = io.ReadAll(io.LimitReader(file, min(int64(limit), info.Size())))
	return content, nil, err
}
