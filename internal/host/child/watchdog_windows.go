package child

import (
	"errors"
	"fmt"
	"os/exec"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// Watchdog needs no process on Windows, which ends a job object's processes when its last handle closes.
type Watchdog struct{ markerName string }

// Close does nothing on Windows.
func (*Watchdog) Close() {}

// Start runs cmd in its own job object. startFunc is cmd.Start, or a sandbox's replacement for it.
func (w *Watchdog) Start(cmd *exec.Cmd, marker string, startFunc func(*exec.Cmd) error) (*ProcessTree, error) {
	return w.start(cmd, marker, true, startFunc)
}

// start creates the process suspended, so that it runs nothing before it is in the job object.
func (*Watchdog) start(cmd *exec.Cmd, _ string, _ bool, startFunc func(*exec.Cmd) error) (*ProcessTree, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	t := &ProcessTree{job: job}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err == nil {
		if cmd.SysProcAttr == nil {
			cmd.SysProcAttr = &syscall.SysProcAttr{}
		}
		cmd.SysProcAttr.CreationFlags = windows.CREATE_SUSPENDED | windows.CREATE_NEW_PROCESS_GROUP | windows.CREATE_NO_WINDOW
		err = startFunc(cmd)
	}
	if err == nil {
		if err = t.adopt(cmd.Process.Pid); err != nil {
			err = errors.Join(err, cmd.Process.Kill(), cmd.Wait())
		}
	}
	if err != nil {
		t.Release()
		return nil, err
	}
	return t, nil
}

// ProcessTree is a command's process and all its descendants.
type ProcessTree struct{ job windows.Handle }

func (t *ProcessTree) adopt(pid int) error {
	process, err := windows.OpenProcess(windows.PROCESS_SET_QUOTA|windows.PROCESS_TERMINATE|windows.PROCESS_SUSPEND_RESUME, false, uint32(pid))
	if err != nil {
		return err
	}
	defer func() { _ = windows.CloseHandle(process) }()
	if err := windows.AssignProcessToJobObject(t.job, process); err != nil {
		return err
	}
	if status, _, _ := windows.NewLazySystemDLL("ntdll.dll").NewProc("NtResumeProcess").Call(uintptr(process)); status != 0 {
		return fmt.Errorf("resuming the command: %w", windows.NTStatus(status))
	}
	return nil
}

// Alive reports whether any of the processes is still running.
func (t *ProcessTree) Alive() bool {
	var info struct { // JOBOBJECT_BASIC_ACCOUNTING_INFORMATION
		_      [4]int64
		_      [2]uint32
		active uint32
		_      uint32
	}
	err := windows.QueryInformationJobObject(t.job, windows.JobObjectBasicAccountingInformation, uintptr(unsafe.Pointer(&info)), uint32(unsafe.Sizeof(info)), nil)
	return err == nil && info.active > 0
}

// signal always kills: Windows has no request to end that every program understands.
func (t *ProcessTree) signal(bool) { _ = windows.TerminateJobObject(t.job, 1) }

// Release closes the job object, which ends any processes left in it.
func (t *ProcessTree) Release() { _ = windows.CloseHandle(t.job) }
