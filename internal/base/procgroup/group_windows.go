package procgroup

import (
	"errors"
	"fmt"
	"os/exec"
	"unsafe"

	"golang.org/x/sys/windows"
)

// members is a job object. Windows ends all its processes when the last handle closes, as it does when this process dies.
type members struct{ job windows.Handle }

func start(cmd *exec.Cmd) (*members, error) {
	handle, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, fmt.Errorf("cannot make a job object: %w", err)
	}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err = windows.SetInformationJobObject(handle, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(err, windows.CloseHandle(handle))
	}
	// A process that has already exited cannot be assigned, and needs no job.
	_ = cmd.Process.WithHandle(func(process uintptr) { _ = windows.AssignProcessToJobObject(handle, windows.Handle(process)) })
	return &members{handle}, nil
}

// ask reports false, because there is no signal to ask with.
func (*members) ask() bool { return false }

// isEmpty need not know, because a handle stays the job's own.
func (*members) isEmpty() bool { return false }

func (m *members) kill()    { _ = windows.TerminateJobObject(m.job, 1) }
func (m *members) release() { _ = windows.CloseHandle(m.job) }
