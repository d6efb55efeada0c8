package hub

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"chela/internal/base/texts"
	"chela/internal/chat/channel"
	"chela/internal/core/llm"
	"chela/internal/core/picture"
	"chela/internal/core/work"
	"chela/internal/host/workspace"
	"chela/internal/model/speech"
)

const (
	fetchTimeout = 3 * time.Minute
	// Guests' files are kept outside the workspace, and are limited in age and total size, because any guest could
	// otherwise fill the disk.
	guestFileMaxAge = 7 * 24 * time.Hour
	guestBytes      = 512 << 20
)

// receiveFiles fetches the message's files, and then those of the message that it answers.
func (t incoming) receiveFiles(ctx context.Context) (blocks []llm.Block) {
	for n, file := range slices.Concat(t.Files, t.QuotedFiles) {
		if n == len(t.Files) {
			blocks = append(blocks, llm.Text("[What follows belongs to the earlier message that this one answers.]"))
		}
		blocks = append(blocks, t.receiveFile(ctx, n, file)...)
	}
	return blocks
}

// receiveFile downloads an attachment and returns what the model is told about it. An attachment that cannot be
// downloaded is named too, so that the model can say so.
func (t incoming) receiveFile(ctx context.Context, n int, file channel.Attachment) []llm.Block {
	name, kind := inboxName(t.app.Secrets.Mask(file.Name)), "file"
	if file.Voice {
		kind = "voice note"
	}
	note := func(format string, args ...any) llm.Block {
		return llm.Text(fmt.Sprintf("[Attached %s %s: %s]", kind, name, fmt.Sprintf(format, args...)))
	}
	data, err := t.fetch(ctx, file)
	if err != nil {
		return []llm.Block{note("it could not be received: %v", err)}
	}

	untranscribed := ""
	if at := t.cfg.Speech.Transcribe; file.Voice && at.BaseURL != "" {
		words, err := speech.Transcribe(ctx, t.client, at, name, data)
		if err == nil {
			return []llm.Block{llm.Text("[Voice note, transcribed] " + words)}
		}
		untranscribed = fmt.Sprintf("; it could not be transcribed: %v", err)
	} else if file.Voice {
		untranscribed = "; no transcription service is set up"
	}

	sum := sha256.Sum256(fmt.Append(nil, t.inputID(), n))
	where, err := t.save(fmt.Sprintf("%x-%s", sum[:4], name), data)
	blocks := []llm.Block{note("saved as %s%s", where, untranscribed)}
	if err != nil {
		blocks[0] = note("it could not be saved: %v%s", err, untranscribed)
	}
	if picture.MediaType(data) == "" {
		return blocks
	}
	image, err := picture.Convert(ctx, data)
	if err != nil {
		image = note("it cannot be shown as a picture: %v", err)
	}
	return append(blocks, image)
}

func (t incoming) fetch(ctx context.Context, file channel.Attachment) ([]byte, error) {
	limit := int64(t.account.MediaMaxMb * (1 << 20))
	tooLarge := fmt.Errorf("it is larger than %g MB (mediaMaxMb)", t.account.MediaMaxMb)
	if file.Size > limit {
		return nil, tooLarge
	}
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	body, err := t.downloads.adapter.Download(ctx, file)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	data, err := io.ReadAll(io.LimitReader(body, limit+1))
	if int64(len(data)) > limit {
		return nil, tooLarge
	}
	return data, err
}

// save writes a file to the inbox folder, and returns the path that the model is told.
func (t incoming) save(name string, data []byte) (string, error) {
	dir := t.cfg.Paths.State
	if t.decision.Owner {
		agent, err := t.cfg.Agent(work.AgentOf(t.sessionKey))
		if err == nil {
			dir, err = agent.Workspace, workspace.Prepare(agent.Workspace, !agent.SkipBootstrap)
		}
		if err != nil {
			return "", err
		}
	} else if pruneGuestFiles(filepath.Join(dir, "inbox"))+int64(len(data)) > guestBytes {
		return "", errors.New("there is no more room for guests' files")
	}
	root, err := os.OpenRoot(dir) // so that no link in the workspace can lead the file elsewhere
	if err != nil {
		return "", err
	}
	defer root.Close()
	if err := root.MkdirAll("inbox", 0o700); err != nil {
		return "", err
	}
	return "inbox/" + name, root.WriteFile("inbox/"+name, data, 0o600)
}

func pruneGuestFiles(dir string) (kept int64) {
	entries, _ := os.ReadDir(dir) // the folder may not exist yet
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && (time.Since(info.ModTime()) < guestFileMaxAge || os.Remove(filepath.Join(dir, entry.Name())) != nil) {
			kept += info.Size()
		}
	}
	return kept
}

// inboxName makes a name that the sender chose safe in a path and a command line.
func inboxName(name string) string {
	name = strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r == '.' || r == '-' {
			return r
		}
		return '_'
	}, path.Base(strings.ReplaceAll(name, `\`, "/")))
	return cmp.Or(strings.Trim(texts.Tail(name, 100), "._"), "file")
}
