package keeper

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

const (
	maxMessage = 16 << 20 // well over what the kernel lets a program's arguments and environment take
	maxFiles   = 3
)

// Channel carries messages and open files over one end of a pair of Unix sockets.
type Channel struct{ *os.File }

// NewChannel returns chela's end, which supports deadlines, and the end to give to a keeper.
func NewChannel() (ours Channel, theirs *os.File, err error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return ours, nil, os.NewSyscallError("socketpair", err)
	}
	_ = unix.SetNonblock(fds[0], true) // it cannot fail on a new socket
	return Channel{os.NewFile(uintptr(fds[0]), "keeper")}, os.NewFile(uintptr(fds[1]), "keeper"), nil
}

// Send writes a message, with copies of the descriptors. It uses gob because JSON would alter a path or a
// variable that is not UTF-8.
func (c Channel) Send(message any, fds ...int) error {
	var body bytes.Buffer
	if err := gob.NewEncoder(&body).Encode(message); err != nil {
		return err
	}
	if body.Len() > maxMessage {
		return unix.E2BIG
	}
	var rights []byte
	if len(fds) > 0 {
		rights = unix.UnixRights(fds...)
	}
	raw, err := c.SyscallConn()
	if err != nil {
		return err
	}
	var sendErr error
	err = raw.Write(func(fd uintptr) bool {
		sendErr = retry(func() error {
			return unix.Sendmsg(int(fd), binary.BigEndian.AppendUint32(nil, uint32(body.Len())), rights, nil, unix.MSG_NOSIGNAL)
		})
		return !errors.Is(sendErr, unix.EAGAIN)
	})
	if err = errors.Join(err, sendErr); err == nil {
		_, err = body.WriteTo(c)
	}
	return err
}

// Receive reads a message. The caller must close the descriptors that came with it.
func (c Channel) Receive(message any) ([]int, error) {
	size, fds, err := c.receiveHeader()
	var body bytes.Buffer
	if err == nil {
		_, err = io.CopyN(&body, c, int64(size))
	}
	if err == nil {
		err = gob.NewDecoder(&body).Decode(message)
	}
	if err != nil {
		CloseAll(fds...)
		return nil, err
	}
	return fds, nil
}

func (c Channel) receiveHeader() (size uint32, fds []int, err error) {
	raw, err := c.SyscallConn()
	if err != nil {
		return 0, nil, err
	}
	header, rights := make([]byte, 4), make([]byte, unix.CmsgSpace(4*maxFiles))
	var n, rightsLen int
	var receiveErr error
	err = raw.Read(func(fd uintptr) bool {
		receiveErr = retry(func() (err error) {
			n, rightsLen, _, _, err = unix.Recvmsg(int(fd), header, rights, unix.MSG_CMSG_CLOEXEC)
			return err
		})
		return !errors.Is(receiveErr, unix.EAGAIN)
	})
	if err = errors.Join(err, receiveErr); err != nil {
		return 0, nil, err
	}
	if controls, _ := unix.ParseSocketControlMessage(rights[:rightsLen]); len(controls) > 0 {
		fds, _ = unix.ParseUnixRights(&controls[0])
	}
	if _, err := io.ReadFull(c, header[n:]); err != nil {
		return 0, fds, err
	}
	if size = binary.BigEndian.Uint32(header); size > maxMessage {
		return 0, fds, unix.EMSGSIZE
	}
	return size, fds, nil
}

func retry(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// CloseAll closes descriptors that hold nothing to flush.
func CloseAll(fds ...int) {
	for _, fd := range fds {
		_ = unix.Close(fd)
	}
}
