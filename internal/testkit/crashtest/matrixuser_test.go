//go:build linux

package crashtest

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"chela/internal/testkit/check"
)

type object = map[string]any

// matrixUser is a person on a real homeserver, played by scripts/real/matrix_user.py.
type matrixUser struct {
	*testing.T
	in  io.Writer
	out *bufio.Reader
}

// seenMessage is a message as the person's app shows it.
type seenMessage struct {
	ID, Text, HTML, Thread, File string
	Encrypted, Edited            bool
	Reactions                    []string
}

func newMatrixUser(t *testing.T, homeserver, name string) *matrixUser {
	cmd := exec.CommandContext(t.Context(), os.Getenv("CHELA_TEST_MATRIX_PYTHON"), "../../../scripts/real/matrix_user.py", homeserver, name, t.TempDir())
	cmd.Stderr = os.Stderr
	in, err := cmd.StdinPipe()
	check.Must(t, err)
	out, err := cmd.StdoutPipe()
	check.Must(t, err, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the end of the test's context kills it
	return &matrixUser{t, in, bufio.NewReader(out)}
}

func (u *matrixUser) call(methodAndArguments ...any) gjson.Result {
	u.Helper()
	check.Must(u, json.NewEncoder(u.in).Encode(methodAndArguments))
	line, err := u.out.ReadString('\n')
	check.Must(u, err)
	return gjson.Parse(line)
}

func (u *matrixUser) post(path string, body object) gjson.Result {
	return u.call("request", "POST", path, body)
}

func (u *matrixUser) createRoom(direct, encrypted bool, invited ...string) string {
	state := []object{}
	if encrypted {
		state = append(state, object{"type": "m.room.encryption", "state_key": "", "content": object{"algorithm": "m.megolm.v1.aes-sha2"}})
	}
	return u.post("createRoom", object{"preset": "private_chat", "is_direct": direct, "invite": invited, "initial_state": state}).Get("room_id").Str
}

// say sends a text, with the further fields of its content.
func (u *matrixUser) say(room, text string, fields ...object) string {
	content := object{"msgtype": "m.text", "body": text}
	for _, more := range fields {
		maps.Copy(content, more)
	}
	return u.call("send", room, "m.room.message", content).Str
}

func (u *matrixUser) screen(room string) (shown []seenMessage) {
	check.Must(u, json.Unmarshal([]byte(u.call("screen", room).Raw), &shown))
	return shown
}

// await returns the first message in a room that contains text and passes the further tests.
func (u *matrixUser) await(room, text string, tests ...func(seenMessage) bool) (found seenMessage) {
	u.Helper()
	check.Must(u, retry(u.Context(), func() error {
		shown := u.screen(room)
		for _, found = range shown {
			if strings.Contains(found.Text, text) && !slices.ContainsFunc(tests, func(test func(seenMessage) bool) bool { return !test(found) }) {
				return nil
			}
		}
		time.Sleep(50 * time.Millisecond)
		return fmt.Errorf("no %q among %+v", text, shown)
	}))
	return found
}

// awaitJoin waits until somebody has joined a room.
func (u *matrixUser) awaitJoin(room, user string) {
	u.Helper()
	check.Must(u, retry(u.Context(), func() error {
		if _, joined := u.call("request", "GET", "rooms/"+room+"/joined_members", nil).Get("joined").Map()[user]; !joined {
			time.Sleep(50 * time.Millisecond)
			return fmt.Errorf("%s has not joined", user)
		}
		return nil
	}))
}
