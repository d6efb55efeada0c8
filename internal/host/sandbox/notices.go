package sandbox

import (
	"os"
	"path/filepath"
	"strings"

	"chela/internal/base/atomicfile"
	"chela/internal/base/texts"
)

func noticesDir(state string) string { return filepath.Join(state, WatchesFolder, "notices") }

// LeaveNotice keeps a notice of something that was set aside until the owner is there to read it. It may have been their
// own, so the notice gives the shell command that puts it back, if there is one.
func LeaveNotice(state, what, wayBack string) {
	const maxNotices = 20
	if len(entryNames(noticesDir(state))) >= maxNotices {
		return
	}
	if wayBack != "" {
		what += " If it is yours, wait until the agent's commands have ended (/jobs lists and stops them), and run: " + wayBack
	}
	what = texts.Line(what, 2000)
	_ = atomicfile.WritePrivate(filepath.Join(noticesDir(state), digestOf(what)+".txt"), []byte(what)) // the file that was set aside shows it too
}

// TakeNotices returns the notices that are waiting, and removes them.
func TakeNotices(state string) (notices []string) {
	for _, name := range entryNames(noticesDir(state)) {
		path := filepath.Join(noticesDir(state), name)
		if text, err := os.ReadFile(path); err == nil && strings.HasSuffix(name, ".txt") && os.Remove(path) == nil {
			notices = append(notices, string(text))
		}
	}
	return notices
}
