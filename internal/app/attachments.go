package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"chela/internal/base/fspath"
	"chela/internal/config"
	"chela/internal/core/reply"
	"chela/internal/core/tool"
	"chela/internal/core/work"
	"chela/internal/host/sandbox"
	"chela/internal/store"
	"chela/internal/tools/files"
)

const (
	maxReplyFiles = 100
	// A text file up to this size is sent with its secrets masked. Any other file that holds a secret is refused.
	maxMaskedBytes = 20 << 20
)

// Attach copies a file that an agent wants to send to a chat, and returns the copy's path, for the
// outbox. The file must be in the workspace or the temporary folder, and readable by the agent's tools.
func (s *Chats) Attach(ctx context.Context, agent config.Agent, from tool.Place, path string, to work.Route) (string, error) {
	cfg, workspace := s.Config(), from.Workspace
	place := tool.Place{Owner: true, Workspace: workspace, Conversation: from.Conversation, Home: cfg.Paths.Home, Env: cfg.Env.List()}
	box := sandbox.For(cfg, agent, place)
	place.Home = box.Place(place).Home
	reader := files.NewReader(place, agent.Tools.FS, box)
	path, err := reader.Resolve(path)
	if err != nil {
		return "", errors.New("the agent may not read it")
	}
	if _, err := os.Stat(path); err != nil {
		return "", errors.New("it does not exist")
	}
	within := func(dir string) bool { return fspath.WithinResolved(dir, path) }
	if !within(workspace) && !within(box.PrivateTemp()) && (within(cfg.Paths.State) || !within(cmp.Or(cfg.Env["TMPDIR"], os.TempDir()))) {
		return "", errors.New("it is outside the workspace")
	}
	file, err := reader.Open(path)
	if err != nil {
		return "", errors.New("it is not a file that can be read")
	}
	defer file.Close()
	copied, err := s.copyForSending(ctx, file, to)
	if err != nil {
		return "", err
	}
	if err := s.maskFile(copied); err != nil {
		s.store.RemoveAttachments(copied)
		return "", err
	}
	return copied, nil
}

// copyForSending copies a file's present content, so that what is sent later is what was checked.
func (s *Chats) copyForSending(ctx context.Context, file *os.File, to work.Route) (string, error) {
	account, _ := s.Config().ChannelAccount(to.Channel, to.Account)
	limit := cmp.Or(account.MediaMaxMb, config.DefaultMediaMaxMb)
	info, err := file.Stat()
	switch {
	case err != nil || !info.Mode().IsRegular() || info.Size() == 0:
		return "", errors.New("it is empty, or not a file")
	case float64(info.Size()) > limit*(1<<20):
		return "", fmt.Errorf("it is larger than %g MB (mediaMaxMb)", limit)
	}
	copied, err := s.store.SaveAttachment(ctx, s.Secrets.Mask(filepath.Base(file.Name())), io.LimitReader(file, info.Size()))
	if failure, ok := errors.AsType[*fs.PathError](err); ok { // A group may read the error, so it leaves out the state folder's path.
		err = fmt.Errorf("no copy of it could be kept: %w", failure.Err)
	}
	return copied, err
}

func (s *Chats) maskFile(path string) error {
	size, found, err := s.scanForSecrets(path)
	if !found || err != nil {
		return err
	}
	if size <= maxMaskedBytes {
		if data, err := os.ReadFile(path); err == nil && utf8.Valid(data) && !strings.ContainsRune(string(data), 0) {
			return os.WriteFile(path, []byte(s.Secrets.Mask(string(data))), 0o600)
		}
	}
	return errors.New("it holds a secret, which cannot be masked in a file of its kind or size")
}

func (s *Chats) scanForSecrets(path string) (size int64, found bool, err error) {
	const chunk, overlap = 1 << 20, 16 << 10 // The overlap is longer than any secret.
	file, err := os.Open(path)
	if err != nil {
		return 0, false, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return 0, false, err
	}
	buffer := make([]byte, min(chunk+overlap, info.Size()))
	for at := int64(0); at < info.Size() && !found; at += chunk {
		n, err := file.ReadAt(buffer, at)
		if err != nil && !errors.Is(err, io.EOF) {
			return 0, false, err
		}
		found = len(s.Secrets.Find(string(buffer[:n]))) > 0
	}
	return info.Size(), found, nil
}

// ReplyFiles copies the files that the MEDIA lines of a reply name. It returns nil if there are none.
func (s *Chats) ReplyFiles(ctx context.Context, out work.Outgoing) *work.Attached {
	if out.Reply == nil {
		return nil
	}
	media := reply.Parse(out.Text).Media
	if len(media) == 0 {
		return nil
	}
	agent, noAgent := s.Config().Agent(work.AgentOf(out.Reply.SessionKey))
	session, _ := s.store.Session(ctx, out.Reply.SessionKey) // without it, only the files of its temp folder are not found
	from := tool.Place{Workspace: cmp.Or(out.Reply.Workspace, agent.Workspace), Conversation: session.ID}
	attached := &work.Attached{}
	for _, written := range media {
		if strings.HasPrefix(written, "https://") || strings.HasPrefix(written, "http://") {
			attached.Links = append(attached.Links, s.Secrets.Mask(written))
			continue
		}
		copied, err := "", errors.New("files are attached only for the owner")
		if len(attached.Files) == maxReplyFiles {
			err = fmt.Errorf("a reply has at most %d files", maxReplyFiles)
		} else if out.Reply.Owner && noAgent == nil {
			copied, err = s.Attach(ctx, agent, from, strings.TrimPrefix(written, "file://"), out.Route)
		}
		if err != nil {
			attached.Failures = append(attached.Failures, s.Secrets.Mask(fmt.Sprintf("%s could not be attached: %v.", filepath.Base(written), err)))
		} else {
			attached.Files = append(attached.Files, copied)
		}
	}
	return attached
}

// attachToReply copies the files of a run's reply. The runner calls it just before it commits the end of the run.
func (s *Chats) attachToReply(ctx context.Context, in work.Input, outcome work.Outcome) *work.Attached {
	if out, ok := in.Outgoing(outcome); ok {
		return s.ReplyFiles(ctx, out)
	}
	return nil
}

// AttachTo copies the files that the replies in t name. Call it before t is committed.
func (s *Chats) AttachTo(ctx context.Context, t *store.Notifications) {
	for _, m := range t.Messages {
		if m.Reply != nil {
			m.Reply.Attached = s.ReplyFiles(ctx, m.Outgoing)
		}
	}
}
