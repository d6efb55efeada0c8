package layers

import (
	"io/fs"
	"os"
	"path"
	"strings"
	"testing"

	"chela/internal/testkit/check"
)

// A platform lives in its own folder. Other code learns about it from its Platform value, and so has no need to name it.
func TestFewFilesOutsideItsFolderNameAPlatform(t *testing.T) {
	const most = 3
	ids := []string{"discord", "slack", "telegram"} // a platform whose id is an everyday word cannot be checked in this way
	module, naming := os.DirFS("../../.."), map[string][]string{}
	err := fs.WalkDir(module, ".", func(file string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && file != "." && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		if err != nil || path.Ext(file) != ".go" || strings.HasSuffix(file, "_test.go") {
			return err
		}
		text, err := fs.ReadFile(module, file)
		for _, id := range ids {
			if !strings.HasPrefix(file, "internal/chat/"+id+"/") && strings.Contains(strings.ToLower(string(text)), id) {
				naming[id] = append(naming[id], file)
			}
		}
		return err
	})
	check.Must(t, err)
	for _, id := range ids {
		if files := naming[id]; len(files) == 0 || len(files) > most {
			t.Errorf("%s is named in %q; want the list of platforms, and at most %d files in all", id, files, most)
		}
	}
}
