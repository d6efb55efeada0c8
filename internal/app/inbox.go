package app

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"chela/internal/base/errs"
	"chela/internal/base/texts"
	"chela/internal/config"
	"chela/internal/core/document"
	"chela/internal/core/document/excerpt"
	"chela/internal/core/llm"
	"chela/internal/core/work"
	"chela/internal/host/workspace"
)

const (
	// Guests' files are kept outside the workspace, and are limited in age and total size, because any guest could
	// otherwise fill the disk.
	guestFileMaxAge = 7 * 24 * time.Hour
	guestBytes      = 512 << 20

	// A message holds so much of a document's text, about 8,000 tokens. Several documents share twice that.
	attachedBytes = 32 << 10
	maxDocuments  = 20
)

// Inbox takes in the files that come with one sender's message.
type Inbox struct {
	Config     *config.Config
	SessionKey string
	Owner      bool
}

// Save writes a file to the inbox folder, and returns the path that the model is told.
func (box Inbox) Save(name string, data []byte) (string, error) {
	dir := box.Config.Paths.State
	if box.Owner {
		agent, err := box.Config.Agent(work.AgentOf(box.SessionKey))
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

// InboxName makes a name that the sender chose safe in a path and a command line.
func InboxName(name string) string {
	name = strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r == '.' || r == '-' {
			return r
		}
		return '_'
	}, path.Base(strings.ReplaceAll(name, `\`, "/")))
	return cmp.Or(strings.Trim(texts.Tail(name, 100), "._"), "file")
}

// Convert reads the start of a document, which is one of count files in its message. Scanned pages always come as
// pictures, because the model can still change; one that cannot see them is told so when the request is made.
func (box Inbox) Convert(ctx context.Context, data []byte, count int) (document.Part, error) {
	return document.Reader{CacheDir: box.Config.Paths.Cache()}.Read(ctx, data,
		excerpt.Request{MaxBytes: 2 * attachedBytes / max(count, 2), MaxLines: 2000, Pictures: true})
}

// Present returns what the model gets of a document that was saved at a path, or was not saved if that is empty.
func (box Inbox) Present(name, savedAt string, part document.Part) []llm.Block {
	switch readable := savedAt != "" && box.Owner; {
	case readable && part.Next != "":
		part.Text += fmt.Sprintf("\n\n[There is more. Use read on %s with %s.]", savedAt, part.Next)
	case readable:
		part.Text += "\n\n[Saved as " + savedAt + "]"
	case part.Next != "":
		part.Text += "\n\n[There is more, which cannot be read here. Ask for the part that is needed as a file of its own.]"
	}
	return append([]llm.Block{document.Quote(name, part.Text)}, part.Pictures...)
}

// FromDocument is the mark of a session that was sent a document, whose author may be anybody.
const FromDocument = "an attached document"

// openDocuments replaces the documents in an input, and in the history that it brings, with their text.
func (s *Turns) openDocuments(ctx context.Context, in *work.Input, sessionKey string) error {
	if content := in.Message.Content; in.Written == nil && len(content) > 0 && in.Message.Untrusted == "" {
		typed := slices.DeleteFunc(slices.Clone(content), func(b llm.Block) bool { return document.IsAttachment(b) || document.IsQuote(b) })
		in.Written = new(append(typed, llm.Block{})[0].Text) // a file's text is never the owner's own words
	}
	box := Inbox{Config: s.Config(), SessionKey: sessionKey, Owner: in.From.Owner}
	open := func(m *llm.Message) (err error) {
		if slices.ContainsFunc(m.Content, document.IsAttachment) {
			in.Message.Untrusted = cmp.Or(in.Message.Untrusted, FromDocument)
			m.Content, err = s.openBlocks(ctx, box, in.Options.Workspace, m.Content)
		}
		return err
	}
	in.History = slices.Clone(in.History)
	for i := range in.History {
		if err := open(&in.History[i]); err != nil {
			return err
		}
	}
	return open(&in.Message)
}

func (s *Turns) openBlocks(ctx context.Context, box Inbox, otherWorkspace string, content []llm.Block) (opened []llm.Block, err error) {
	count := len(content) - len(slices.DeleteFunc(slices.Clone(content), document.IsAttachment))
	if count > maxDocuments {
		return nil, errs.Invalid("a message may have at most %d documents; send the rest in another", maxDocuments)
	}
	for _, b := range content {
		if !document.IsAttachment(b) {
			opened = append(opened, b)
			continue
		}
		name, data, err := document.Detach(b)
		name = cmp.Or(s.Secrets.Mask(name), "document")
		var part document.Part
		if err == nil {
			part, err = box.Convert(ctx, data, count)
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		} else if err != nil {
			return nil, errs.Invalid("%s cannot be read: %s", texts.Line(name, 255), s.Secrets.Mask(err.Error()))
		}
		opened = append(opened, box.Present(name, box.keep(name, data, otherWorkspace), part)...)
	}
	return cleanBlocks(s.Secrets, opened), nil
}

// keep saves an owner's document, and returns a path that the run can read, or "" if there is none. A file that is sent
// again gets the same name.
func (box Inbox) keep(name string, data []byte, otherWorkspace string) string {
	agent, err := box.Config.Agent(work.AgentOf(box.SessionKey))
	if !box.Owner || err != nil {
		return ""
	}
	sum := sha256.Sum256(data)
	savedAt, err := box.Save(fmt.Sprintf("%x-%s", sum[:4], InboxName(name)), data)
	switch {
	case err != nil:
		return ""
	case otherWorkspace != "":
		return filepath.Join(agent.Workspace, savedAt)
	}
	return savedAt
}
