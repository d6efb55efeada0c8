//go:build unix

package chrome

import (
	"os"
	"os/exec"
)

// startWithPipe moves the command's standard input and output to descriptors 3 and 4, where the browser expects them.
func startWithPipe(cmd *exec.Cmd) error {
	cmd.ExtraFiles = []*os.File{cmd.Stdin.(*os.File), cmd.Stdout.(*os.File)}
	cmd.Stdin, cmd.Stdout = nil, nil
	return cmd.Start()
}
