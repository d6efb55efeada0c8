package egress

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
)

// maskedSocket masks the messages that a WebSocket server sends. It reads each message whole, since a secret may
// lie across two of its frames.
type maskedSocket struct {
	io.ReadWriteCloser
	masker *masker
	frames *bufio.Reader
	out    bytes.Buffer

	message bytes.Buffer // the frames so far of an unfinished message
	opcode  byte         // that message's
}

const maxSocketMessage = 32 << 20

func (s *maskedSocket) Read(b []byte) (int, error) {
	for s.out.Len() == 0 {
		if err := s.readFrame(); err != nil {
			return 0, err
		}
	}
	return s.out.Read(b)
}

// readFrame reads one frame, as RFC 6455 lays it out. If that ends a message, it puts the message in s.out as one frame.
func (s *maskedSocket) readFrame() error {
	const final, reserved, control, masked = 0x80, 0x70, 0x08, 0x80
	var head [2]byte
	if _, err := io.ReadFull(s.frames, head[:]); err != nil {
		return err
	}
	length := uint64(head[1] &^ masked)
	if size := map[uint64]int{126: 2, 127: 8}[length]; size > 0 {
		var extended [8]byte
		if _, err := io.ReadFull(s.frames, extended[8-size:]); err != nil {
			return err
		}
		length = binary.BigEndian.Uint64(extended[:])
	}
	if head[0]&reserved != 0 || head[1]&masked != 0 || length > uint64(maxSocketMessage-s.message.Len()) {
		return errors.New("a WebSocket message cannot be checked for secrets")
	}
	payload, opcode := &s.message, head[0]&0x0f
	switch {
	case opcode&control != 0:
		payload = &bytes.Buffer{}
	case opcode != 0:
		s.opcode = opcode
	default:
		opcode = s.opcode
	}
	if _, err := io.CopyN(payload, s.frames, int64(length)); err != nil || head[0]&final == 0 {
		return err
	}
	s.masker.overwrite(payload.Bytes())
	switch n := payload.Len(); {
	case n < 126:
		s.out.Write([]byte{final | opcode, byte(n)})
	case n < 1<<16:
		s.out.Write(binary.BigEndian.AppendUint16([]byte{final | opcode, 126}, uint16(n)))
	default:
		s.out.Write(binary.BigEndian.AppendUint64([]byte{final | opcode, 127}, uint64(n)))
	}
	_, err := payload.WriteTo(&s.out)
	return err
}
