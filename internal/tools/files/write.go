package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"chela/internal/atomicfile"
	"chela/internal/secret"
	"chela/internal/texts"
	"chela/internal/tool"
	"chela/internal/tools/toolkit"
)

const writeSchema = `{"type":"object","properties":{"path":{"type":"string"},"content":{"type":"string"},` +
	`"append":{"type":"boolean"}},"required":["path","content"]}`

type writeArgs struct {
	Path, Content string
	Append        bool
}

// maxEditBytes bounds the files that are held in memory whole.
const maxEditBytes = 32 << 20

func (d *disk) write(ctx context.Context, args writeArgs, _ tool.Call) (tool.Result, error) {
	path, err := d.resolve(args.Path, toChange)
	if err != nil {
		return tool.Result{}, err
	}
	if os.IsPathSeparator(args.Path[len(args.Path)-1]) {
		return tool.Result{}, fmt.Errorf("%s names a folder; add the file's name", args.Path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return tool.Result{}, err
	}
	unlock, err := toolkit.Lock(ctx, path)
	if err != nil {
		return tool.Result{}, err
	}
	defer unlock()
	done := "Created"
	file, info, err := openToChange(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = atomicfile.Write(path, []byte(args.Content), 0o666)
	case err != nil:
	case args.Append:
		done, err = "Appended to", errors.Join(appendTo(path, file, args.Content), file.Close())
	default:
		defer file.Close()
		if done, err = "Replaced", guardOverwrite(ctx, file, args.Content); err == nil {
			err = replace(path, file, info, []byte(args.Content))
		}
	}
	if err != nil {
		return tool.Result{}, err
	}
	return tool.Text(fmt.Sprintf("%s %s (%s).%s", done, args.Path, texts.Count(len(args.Content), "byte"), placeholderNote(args.Content))), nil
}

// openToChange honours a read-only file, which a rename, or root, would go straight past.
func openToChange(path string) (*os.File, fs.FileInfo, error) {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Mode().Perm()&0o222 == 0 {
		return nil, nil, fmt.Errorf("%s is read-only; if it is meant to change, make it writable first", path)
	}
	return openRegular(path, os.O_RDWR)
}

// replace gives an open file new content, atomically unless a rename would part it from its other
// names or cannot be done, as in a read-only folder or on a mounted file.
func replace(path string, file *os.File, info fs.FileInfo, data []byte) error {
	if !hardLinked(info) {
		_ = file.Close() // Windows does not rename over an open file
		err := atomicfile.Write(path, data, 0o666)
		if !cannotRename(err) {
			return err
		}
		if file, _, err = openToChange(path); err != nil {
			return err
		}
		defer file.Close()
	}
	// Grow first: if the disk is full, the old content is still whole.
	size := min(info.Size(), int64(len(data)))
	if _, err := file.WriteAt(data[size:], size); err != nil {
		return errors.Join(err, file.Truncate(info.Size()))
	}
	if _, err := file.WriteAt(data[:size], 0); err != nil {
		return err
	}
	return errors.Join(file.Truncate(int64(len(data))), file.Sync())
}

// appendTo adds text in the file's own encoding and line ends. It writes in append mode, so that
// what other programs add at the same moment survives too.
func appendTo(path string, file *os.File, text string) error {
	sample, err := io.ReadAll(io.LimitReader(file, sampleBytes))
	if err != nil {
		return err
	}
	f := detect(sample)
	if f.binary {
		f = format{}
	} else if f.bareCR {
		text = strings.ReplaceAll(toLF(text), "\n", "\r")
	} else if start := f.decode(sample); 2*strings.Count(start, "\r\n") > strings.Count(start, "\n") {
		text = strings.ReplaceAll(toLF(text), "\n", "\r\n")
	}
	data, err := f.encode(text)
	if err != nil {
		return err
	}
	end, info, err := openRegular(path, os.O_WRONLY|os.O_APPEND)
	if err != nil {
		return err
	}
	defer end.Close()
	if _, err := end.Write(data); err != nil {
		return errors.Join(err, file.Truncate(info.Size()))
	}
	return end.Sync()
}

func guardOverwrite(ctx context.Context, file *os.File, content string) error {
	if !strings.Contains(content, secret.Placeholder) {
		return nil
	}
	old, err := io.ReadAll(io.LimitReader(file, maxEditBytes))
	if err != nil {
		return err
	}
	return guardSecrets(ctx, detect(old).decode(old), content)
}

// guardSecrets stops a model from saving the masked view of a secret over the secret itself.
func guardSecrets(ctx context.Context, replaced, text string) error {
	if strings.Contains(text, secret.Placeholder) && toolkit.ScopeOf(ctx).Secrets.Mask(replaced) != replaced {
		return errPlaceholder
	}
	return nil
}

var errPlaceholder = errors.New("the file holds a real secret where you see " + secret.Placeholder +
	", and this change would destroy it; use edit on the text around it, and keep that marker out of oldText and newText")

func placeholderNote(text string) string {
	if !strings.Contains(text, secret.Placeholder) {
		return ""
	}
	return " Note: " + secret.Placeholder + " was written as those very words, not as the secret that it hides."
}
