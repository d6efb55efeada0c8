package files

import (
	"bytes"
	"context"
	_ "embed" // the description
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"chela/internal/base/atomicfile"
	"chela/internal/base/secret"
	"chela/internal/base/textdiff"
	"chela/internal/base/texts"
	"chela/internal/core/tool"
	"chela/internal/host/sandbox"
	"chela/internal/tools/toolkit"
)

//go:embed write.md
var writeDescription string

var writeTool = toolkit.Declare("write", writeDescription, writeSchema, tool.Traits{
	Group: tool.GroupFS, Profiles: tool.Coding, Risk: tool.MediumRisk, Priority: tool.AlwaysListed,
	Kind: tool.KindEdit, MainArgument: "path", Icon: "pencil",
	Keywords: "create save new make store append file document 写入 创建 新建 保存 写一个 写到 存到 追加 文件",
})

const writeSchema = `{"type":"object","properties":{"path":{"type":"string"},"content":{"type":"string"},` +
	`"append":{"type":"boolean"},` + encodingProperty + `},"required":["path","content"]}`

type writeArgs struct {
	Path, Content, Encoding string
	Append                  bool
}

// maxEditBytes bounds the files that are held in memory whole.
const maxEditBytes = 32 << 20

func (fsys *fileSystem) write(ctx context.Context, args writeArgs, _ tool.Call) (tool.Result, error) {
	path, err := fsys.resolve(args.Path, sandbox.Write)
	if err != nil {
		return tool.Result{}, err
	}
	if os.IsPathSeparator(args.Path[len(args.Path)-1]) {
		return tool.Result{}, fmt.Errorf("%s names a folder; add the file's name", args.Path)
	}
	named, err := namedFormat(args.Encoding)
	if err != nil {
		return tool.Result{}, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return tool.Result{}, err
	}
	unlock, err := toolkit.Lock(ctx, path)
	if err != nil {
		return tool.Result{}, err
	}
	defer unlock()
	done, note := "Created", ""
	before, after := []byte(nil), []byte(args.Content) // for the diff, of which an appended text is all
	file, info, err := openToChange(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = create(path, named.withMark(), args.Content)
	case err != nil:
	case args.Append:
		done, err = "Appended to", errors.Join(appendTo(ctx, path, file, named, args.Content), file.Close())
	default:
		defer file.Close()
		if before, err = io.ReadAll(io.LimitReader(file, textdiff.MaxBytes+1)); err != nil {
			break
		}
		if after, note, err = replacement(ctx, io.MultiReader(bytes.NewReader(before), file), named, args.Content); err == nil {
			done, err = "Replaced", replace(path, file, info, after)
		}
	}
	if err != nil {
		return tool.Result{}, fmt.Errorf("%s was not written: %w", args.Path, err)
	}
	if fsys.box.InOwnHome(path) {
		note += " It is in the sandbox's own home, where the owner will not look for it."
	}
	if before == nil {
		named = format{} // after is still the call's own text, in UTF-8
	}
	report := fmt.Sprintf("%s %s (%s).%s%s", done, args.Path, texts.Count(len(args.Content), "byte"), note, placeholderNote(args.Content))
	return changed(report, diffOf(ctx, args.Path, path, named, before, after)), nil
}

func create(path string, f format, text string) error {
	data, err := f.encodeFile(text)
	if err != nil {
		return err
	}
	return atomicfile.Write(path, data, 0o666)
}

// replacement returns the bytes that replace a file's content with text, and a note about their format. It keeps the
// file's byte-order mark and line ends, because read does not show them and so the model cannot keep them.
func replacement(ctx context.Context, file io.Reader, named format, text string) (data []byte, note string, err error) {
	limit := int64(sampleBytes)
	if strings.Contains(text, secret.Placeholder) {
		limit = maxEditBytes
	}
	old, err := io.ReadAll(io.LimitReader(file, limit))
	if err != nil {
		return nil, "", err
	}
	f := named.detect(old)
	// Removing NULs exposes the secrets in a UTF-16 file that has no byte-order mark and no named encoding.
	if err := guardSecrets(ctx, strings.ReplaceAll(f.lossy(old), "\x00", ""), text); err != nil {
		return nil, "", err
	}
	switch {
	case f.binary || len(old) == 0:
		f = named.withMark()
	case f.mark != "" && named.named && named.name() != f.name(): // the call converts the file
		named.bareCR, named.crlf = f.bareCR, f.crlf
		f = named.withMark()
	case f.mark != "":
		note = " Its byte-order mark and encoding, " + f.name() + ", were kept."
	case !named.named && !startsAsUTF8(old):
		note = " It was not in UTF-8 and now is; to save it in another encoding, set encoding."
	}
	if kept := f.withLineEnds(text); kept != text && !strings.Contains(text, "\r") {
		text, note = kept, note+" Its CRLF or CR line ends were kept; use exec to change them."
	}
	if f.mark != "" {
		text = strings.TrimPrefix(text, "\uFEFF")
	}
	data, err = f.encodeFile(text)
	return data, note, err
}

// openToChange opens a file for writing. It checks the read-only bit itself, because neither a rename nor root would
// be stopped by it.
func openToChange(path string) (*os.File, fs.FileInfo, error) {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Mode().Perm()&0o222 == 0 {
		return nil, nil, fmt.Errorf("%s is read-only; if it is meant to change, make it writable first", path)
	}
	return openRegular(path, os.O_RDWR)
}

// replace gives an open file new content. It uses an atomic rename unless that would break a hard link or is
// impossible, as in a read-only folder or on a mounted file. Then it writes in place.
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
	// Write the part that extends the file first, so that the old content is intact if the disk is full.
	size := min(info.Size(), int64(len(data)))
	if _, err := file.WriteAt(data[size:], size); err != nil {
		return errors.Join(err, file.Truncate(info.Size()))
	}
	if _, err := file.WriteAt(data[:size], 0); err != nil {
		return err
	}
	return errors.Join(file.Truncate(int64(len(data))), file.Sync())
}

// guardSecrets stops a model from overwriting a real secret with the placeholder that it was shown.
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
