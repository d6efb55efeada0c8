package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"chela/internal/core/tool"
)

const (
	writeTimeout = 5 * time.Second
	endOfFile    = "\x04" // Ctrl-D
)

// encodeInput returns the bytes that an action of process sends to a command.
func (j *job) encodeInput(args processArgs) (string, error) {
	applicationKeys, bracketed := j.terminal.modes()
	enter := "\n"
	if j.terminal != nil {
		enter = "\r"
	}
	data := cmp.Or(args.Data, args.Text, args.Literal) // models mix these up
	switch args.Action {
	case "submit":
		return data + enter, nil
	case "paste":
		if args.Bracketed != nil {
			bracketed = *args.Bracketed
		}
		if bracketed { // Without its escape characters, the text cannot end the paste early.
			return ansi.BracketedPasteStart + strings.ReplaceAll(data, "\x1b", "") + ansi.BracketedPasteEnd, nil
		}
	case "send-keys":
		for _, digits := range args.Hex {
			b, err := strconv.ParseUint(strings.TrimPrefix(strings.ToLower(digits), "0x"), 16, 8)
			if err != nil {
				return "", fmt.Errorf("hex takes one byte in each item, such as 1b, and %q is not one", digits)
			}
			data += string([]byte{byte(b)})
		}
		for _, name := range args.Keys {
			data += encodeKey(name, enter, applicationKeys)
		}
		if data == "" {
			return "", errors.New("send-keys needs keys, literal or hex")
		}
	}
	return data, nil
}

// encodeKey returns what an xterm sends for a key, such as Up, C-c or ctrl+c. A word that names no key is sent as it is.
func encodeKey(name, enter string, applicationKeys bool) string {
	const shift, alt, control = 1, 2, 4 // as xterm numbers them
	prefixes := map[string]int{"s": shift, "shift": shift, "m": alt, "alt": alt, "c": control, "ctrl": control}
	key, held := name, 0
	if len(key) == 2 && key[0] == '^' {
		key, held = key[1:], control
	}
	for {
		i := strings.IndexAny(key, "-+")
		if i < 0 || i == len(key)-1 || prefixes[strings.ToLower(key[:i])] == 0 {
			break
		}
		key, held = key[i+1:], held|prefixes[strings.ToLower(key[:i])]
	}
	sent := cmp.Or(namedKeys(enter)[strings.ToLower(key)], key)
	switch final := sent[max(len(sent)-1, 0):]; {
	case sent == key && len(key) != 1:
		return name
	case len(sent) > 1 && held != 0:
		return fmt.Sprintf("\x1b[%s;%d%s", cmp.Or(sent[2:len(sent)-1], "1"), held+1, final)
	case len(sent) == 3 && applicationKeys && final != "Z":
		return "\x1bO" + final
	case sent == "\t" && held == shift:
		return "\x1b[Z"
	case held&control != 0 && (sent == " " || sent >= "@"):
		sent = string(rune(sent[0] & 0x1f))
	case held&shift != 0:
		sent = strings.ToUpper(sent)
	}
	if held&alt != 0 {
		return "\x1b" + sent
	}
	return sent
}

func namedKeys(enter string) map[string]string {
	return map[string]string{
		"enter": enter, "return": enter, "tab": "\t", "btab": "\x1b[Z", "space": " ", "escape": "\x1b", "esc": "\x1b", "bspace": "\x7f", "backspace": "\x7f",
		"up": "\x1b[A", "down": "\x1b[B", "right": "\x1b[C", "left": "\x1b[D", "home": "\x1b[H", "end": "\x1b[F",
		"insert": "\x1b[2~", "ic": "\x1b[2~", "delete": "\x1b[3~", "del": "\x1b[3~", "dc": "\x1b[3~",
		"pageup": "\x1b[5~", "pgup": "\x1b[5~", "ppage": "\x1b[5~", "pagedown": "\x1b[6~", "pgdn": "\x1b[6~", "npage": "\x1b[6~",
		"f1": "\x1bOP", "f2": "\x1bOQ", "f3": "\x1bOR", "f4": "\x1bOS", "f5": "\x1b[15~", "f6": "\x1b[17~",
		"f7": "\x1b[18~", "f8": "\x1b[19~", "f9": "\x1b[20~", "f10": "\x1b[21~", "f11": "\x1b[23~", "f12": "\x1b[24~",
	}
}

func (j *job) write(ctx context.Context, data string, eof bool) (tool.Result, error) {
	switch {
	case isClosed(j.gone):
		return tool.Result{}, errors.New("the command has ended; poll shows how")
	case j.input == nil:
		return tool.Result{}, errors.New("only a command started with background=true or pty=true has an input; kill it and start it that way")
	case eof && j.terminal != nil:
		if data != "" && !strings.ContainsAny(data[len(data)-1:], "\r\n") {
			data += endOfFile // In the middle of a line, the first Ctrl-D only hands that line over.
		}
		data, eof = data+endOfFile, false
	}
	// Where pipes have no deadlines, the write ends with the command at the latest.
	_ = j.input.SetWriteDeadline(time.Now().Add(writeTimeout))
	defer context.AfterFunc(ctx, func() { _ = j.input.SetWriteDeadline(time.Now()) })()
	n, err := j.input.WriteString(data)
	if err != nil {
		return tool.Errorf("The command took %d of %d bytes: its input is closed, or it is not reading. Poll to see its state.", n, len(data)), nil
	}
	if eof {
		return tool.Text(fmt.Sprintf("Sent %d bytes and closed the input. Poll for the output.", n)), j.input.Close()
	}
	return tool.Text(fmt.Sprintf("Sent %d bytes. Poll for the output.", n)), nil
}
