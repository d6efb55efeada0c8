package chrome

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
)

// startWithPipe hands the command's standard input and output to the browser as two handles that an argument names.
func startWithPipe(cmd *exec.Cmd) error {
	in, out := syscall.Handle(cmd.Stdin.(*os.File).Fd()), syscall.Handle(cmd.Stdout.(*os.File).Fd())
	for _, handle := range []syscall.Handle{in, out} {
		if err := syscall.SetHandleInformation(handle, syscall.HANDLE_FLAG_INHERIT, syscall.HANDLE_FLAG_INHERIT); err != nil {
			return err
		}
	}
	cmd.SysProcAttr.AdditionalInheritedHandles = []syscall.Handle{in, out}
	cmd.Args = append(cmd.Args, fmt.Sprintf("--remote-debugging-io-pipes=%d,%d", in, out))
	cmd.Stdin, cmd.Stdout = nil, nil
	return cmd.Start()
}
