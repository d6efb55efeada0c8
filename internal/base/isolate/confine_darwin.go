package isolate

import (
	"cmp"
	"os/exec"
	"path/filepath"
	"sync"
)

// profile takes away the network, writing, new processes, and the folders where users keep their files. The system's
// own files stay readable, because a program cannot start without them.
const profile = `(version 1)
(allow default)
(deny network* file-write* process-fork appleevent-send lsopen)
(allow file-write-data (literal "/dev/null"))
(deny file-read-data (subpath "/Users") (subpath "/Volumes") (subpath "/private/tmp") (subpath "/private/var/folders") (subpath "/private/var/root"))
(allow file-read-data (literal (param "PROGRAM")) (subpath (param "FOLDER")))`

// confine does nothing, because on macOS the child is started inside its sandbox.
func confine() {}

// wrapperFor returns the command that starts program confined, or nil if sandbox-exec does not work, as inside another
// sandbox.
func wrapperFor(program, folder string) []string {
	if !sandboxWorks() {
		return nil
	}
	return sandboxExec(program, cmp.Or(folder, program))
}

var sandboxWorks = sync.OnceValue(func() bool {
	const probe = "/usr/bin/true"
	args := append(sandboxExec(probe, probe), probe)
	return exec.Command(args[0], args[1:]...).Run() == nil
})

func sandboxExec(program, folder string) []string {
	resolve := func(path string) string {
		resolved, _ := filepath.EvalSymlinks(path) // it is empty on an error
		return cmp.Or(resolved, path)
	}
	return []string{"/usr/bin/sandbox-exec", "-p", profile, "-D", "PROGRAM=" + resolve(program), "-D", "FOLDER=" + resolve(folder)}
}
