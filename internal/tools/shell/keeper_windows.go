package shell

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

func findShell(env []string) string {
	return cmp.Or(findProgram(env, "pwsh.exe", "powershell.exe", "cmd.exe"), lookup(env, "ComSpec"), "cmd.exe")
}

func shellCommand(shell, script string) *exec.Cmd {
	if strings.HasSuffix(strings.ToLower(shell), "cmd.exe") {
		cmd := exec.Command(shell)
		// cmd does not undo the quoting that other programs expect.
		cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: `"` + shell + `" /d /s /c "` + script + `"`}
		return cmd
	}
	cmd := exec.Command(shell, "-NoProfile", "-NonInteractive", "-Command", "[Console]::OutputEncoding = [Text.UTF8Encoding]::new(); "+script)
	cmd.SysProcAttr = &syscall.SysProcAttr{}
	return cmd
}

func exitCode(state *os.ProcessState) (code int, signal string) { return state.ExitCode(), "" }

// keeper needs no watchdog here: Windows ends a job object's processes when its last handle closes.
type keeper struct{ marker string }

func (*keeper) close() {}

// start creates the process suspended, so that it runs nothing before it is in the job object.
func (*keeper) start(cmd *exec.Cmd, _ string) (*family, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	f := &family{job: job}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err == nil {
		cmd.SysProcAttr.CreationFlags = windows.CREATE_SUSPENDED | windows.CREATE_NEW_PROCESS_GROUP | windows.CREATE_NO_WINDOW
		err = cmd.Start()
	}
	if err == nil {
		if err = f.adopt(cmd.Process.Pid); err != nil {
			err = errors.Join(err, cmd.Process.Kill(), cmd.Wait())
		}
	}
	if err != nil {
		f.release()
		return nil, err
	}
	return f, nil
}

// family is the processes of one command.
type family struct{ job windows.Handle }

func (f *family) adopt(pid int) error {
	process, err := windows.OpenProcess(windows.PROCESS_SET_QUOTA|windows.PROCESS_TERMINATE|windows.PROCESS_SUSPEND_RESUME, false, uint32(pid))
	if err != nil {
		return err
	}
	defer func() { _ = windows.CloseHandle(process) }()
	if err := windows.AssignProcessToJobObject(f.job, process); err != nil {
		return err
	}
	if status, _, _ := windows.NewLazySystemDLL("ntdll.dll").NewProc("NtResumeProcess").Call(uintptr(process)); status != 0 {
		return fmt.Errorf("resuming the command: %w", windows.NTStatus(status))
	}
	return nil
}

func (f *family) alive() bool {
	var info struct { // JOBOBJECT_BASIC_ACCOUNTING_INFORMATION
		_      [4]int64
		_      [2]uint32
		active uint32
		_      uint32
	}
	err := windows.QueryInformationJobObject(f.job, windows.JobObjectBasicAccountingInformation, uintptr(unsafe.Pointer(&info)), uint32(unsafe.Sizeof(info)), nil)
	return err == nil && info.active > 0
}

// signal always kills: Windows has no request to end that every program understands.
func (f *family) signal(bool) { _ = windows.TerminateJobObject(f.job, 1) }

func (f *family) release() { _ = windows.CloseHandle(f.job) }
