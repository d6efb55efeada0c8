package memory

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"chela/internal/base/fspath"
	"chela/internal/base/texts"
	"chela/internal/tools/toolkit"
)

// NotePath returns the file that Append would write to.
func NotePath(workspace, path string) (string, error) {
	name, err := noteName(workspace, path)
	return filepath.Join(workspace, name), err
}

// Append adds text as new lines at the end of a memory file, in the file's own encoding and line ends. It does
// nothing if the file already has exactly those lines, so a save can be repeated.
func Append(workspace, path, text string) error {
	name, err := noteName(workspace, path)
	if err != nil {
		return err
	}
	text = strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "")
	if text = strings.Trim(toLF(text), "\n"); strings.TrimSpace(text) == "" {
		return errors.New("there is no text to add")
	}
	if err := appendNote(workspace, name, text+"\n"); err != nil {
		return fmt.Errorf("nothing was added to %s: %w", name, fspath.Cause(err))
	}
	return nil
}

func appendNote(workspace, name, text string) error {
	workspace, err := filepath.EvalSymlinks(workspace)
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(workspace)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	unlock, err := toolkit.Lock(context.Background(), filepath.Join(workspace, name))
	if err != nil {
		return err
	}
	defer unlock()
	if info, err := root.Stat(name); err == nil && info.Mode().Perm()&0o222 == 0 {
		return errors.New("it is read-only")
	}
	file, err := openNote(root, name, os.O_RDWR|os.O_CREATE|os.O_APPEND)
	if err != nil {
		return err
	}
	defer file.Close()
	old, err := io.ReadAll(io.LimitReader(file, maxNoteBytes))
	if err != nil {
		return err
	}
	addition, err := additionTo(old, text)
	if err != nil || addition == nil {
		return err
	}
	if _, err := file.Write(addition); err != nil {
		return errors.Join(err, file.Truncate(int64(len(old))))
	}
	return file.Sync()
}

// additionTo returns the bytes that add text to a file that holds old, or nil if it has the text.
func additionTo(old []byte, text string) ([]byte, error) {
	decoded, err := texts.Decode(old)
	if err != nil {
		return nil, err
	}
	lines := toLF(decoded)
	if strings.Contains("\n"+lines+"\n", "\n"+text) {
		return nil, nil
	}
	if lines != "" && !strings.HasSuffix(lines, "\n") {
		text = "\n" + text
	}
	if 2*strings.Count(decoded, "\r\n") > strings.Count(decoded, "\n") {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	mark, _ := texts.ByteOrderMark(old)
	data := texts.EncodeLike(old, text)[len(mark):]
	if len(old)+len(data) > maxNoteBytes {
		return nil, errors.New("it would grow past 16 MiB; use another file")
	}
	return data, nil
}
