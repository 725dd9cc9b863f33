package console

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"stockade/node-agent/internal/wire"
)

const maxLibraryBytes = 8 << 20

// These subfolders hold compiled policy and links to profiles, not include files.
var notIncludes = []string{"cache", "cache.d", "disable", "force-complain"}

// readLibrary follows no link, so nothing outside the folder leaves the node.
func readLibrary(dir, requestID string) *wire.LibraryOffer {
	files, total := map[string][]byte{}, int64(0)
	root, err := os.OpenRoot(dir)
	if err == nil {
		defer root.Close()
		err = fs.WalkDir(root.FS(), ".", func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() && slices.Contains(notIncludes, path) {
				return fs.SkipDir
			}
			if err == nil && entry.IsDir() && path != "." && utf8.ValidString(path) {
				// Profiles include empty folders, which a list of files cannot otherwise show.
				if inside, err := fs.ReadDir(root.FS(), path); err == nil && len(inside) == 0 {
					files[path+"/.keep"] = nil
				}
			}
			if err != nil || !entry.Type().IsRegular() || !strings.Contains(path, "/") || !utf8.ValidString(path) {
				return err
			}
			info, err := entry.Info()
			if err != nil {
				return err
			}
			if total += info.Size() + int64(len(path)); total > maxLibraryBytes {
				return fmt.Errorf("it holds more than %d MiB", maxLibraryBytes>>20)
			}
			files[path], err = root.ReadFile(path)
			return err
		})
	}
	if err == nil && len(files) == 0 {
		err = errors.New("it holds no include files")
	}
	if err != nil {
		return &wire.LibraryOffer{RequestId: requestID, Error: wire.Text(fmt.Sprintf("cannot offer %s: %v", dir, err))}
	}
	return &wire.LibraryOffer{RequestId: requestID, Files: files}
}
