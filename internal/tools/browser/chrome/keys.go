package chrome

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"chela/internal/base/texts"
)

// The bits of the protocol's modifiers.
const (
	alt = 1 << iota
	control
	meta
	shift
)

// Key is a key with its modifiers.
type Key struct {
	name, code, text  string
	number, modifiers int
	command           string // an editing command, which the browser does not infer from the key on macOS
}

// Types reports whether the key enters a character.
func (k Key) Types() bool { return k.text != "" && k.name != "Enter" }

// ParseKey reads a key such as "Enter", "a" or "Control+Shift+ArrowLeft".
func ParseKey(text string) (Key, error) {
	names := strings.Split(text, "+")
	if text == "+" || strings.HasSuffix(text, "++") {
		names = append(names[:len(names)-2], "+")
	}
	modifiers, err := modifierBits(names[:len(names)-1])
	if err != nil {
		return Key{}, err
	}
	last := names[len(names)-1]
	key, known := namedKey(last)
	if character, size := utf8.DecodeRuneInString(last); size > 0 && size == len(last) {
		if modifiers&shift != 0 {
			character = unicode.ToUpper(character)
		}
		key = characterKey(character)
	} else if !known {
		return Key{}, fmt.Errorf("there is no key %s; name one such as Enter, Tab, Escape, ArrowDown, PageDown or Control+A", quote(texts.Line(text, 40)))
	}
	if key.modifiers = modifiers; modifiers&^shift != 0 {
		key.text = ""
	}
	shortcut := modifiers&(control|meta) != 0
	switch {
	case shortcut && (key.code == "KeyV" || key.code == "KeyC" || key.code == "KeyX"):
		// The clipboard may hold the user's own text, and would carry text from one site to another.
		return Key{}, fmt.Errorf("%s is refused, because the clipboard is not used; use type", text)
	case shortcut && key.code == "KeyA":
		key.command = "selectAll"
	}
	return key, nil
}

func modifierBits(names []string) (bits int, err error) {
	for _, name := range names {
		switch strings.ToLower(strings.TrimSpace(name)) {
		case "alt", "option":
			bits |= alt
		case "control", "ctrl", "controlormeta":
			bits |= control
		case "meta", "cmd", "command":
			bits |= meta
		case "shift":
			bits |= shift
		default:
			return 0, fmt.Errorf("there is no modifier %s; use Alt, Control, Meta or Shift", quote(texts.Line(name, 40)))
		}
	}
	return bits, nil
}

func namedKey(name string) (Key, bool) {
	switch name = strings.ToLower(strings.TrimSpace(name)); name {
	case "enter", "return":
		return Key{name: "Enter", code: "Enter", text: "\r", number: 13}, true
	case "space":
		return characterKey(' '), true
	case "esc":
		name = "escape"
	case "del":
		name = "delete"
	case "left", "up", "right", "down":
		name = "arrow" + name
	}
	if n, err := strconv.Atoi(strings.TrimPrefix(name, "f")); err == nil && name[0] == 'f' && n >= 1 && n <= 12 {
		return Key{name: fmt.Sprint("F", n), code: fmt.Sprint("F", n), number: 111 + n}, true
	}
	for known, number := range map[string]int{
		"Backspace": 8, "Tab": 9, "Escape": 27, "PageUp": 33, "PageDown": 34, "End": 35, "Home": 36,
		"ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40, "Delete": 46,
	} {
		if strings.EqualFold(known, name) {
			return Key{name: known, code: known, number: number}, true
		}
	}
	return Key{}, false
}

func characterKey(character rune) Key {
	key := Key{name: string(character), text: string(character)}
	switch upper := unicode.ToUpper(character); {
	case character == '\n' || character == '\r':
		key, _ = namedKey("enter")
	case character == ' ':
		key.code, key.number = "Space", ' '
	case upper >= 'A' && upper <= 'Z':
		key.code, key.number = "Key"+string(upper), int(upper)
	case upper >= '0' && upper <= '9':
		key.code, key.number = "Digit"+string(upper), int(upper)
	}
	return key
}
