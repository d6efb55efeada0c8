package app

import (
	"cmp"
	"errors"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"chela/internal/base/fspath"
	"chela/internal/base/secret"
	"chela/internal/config"
	"chela/internal/core/tool"
	"chela/internal/host/sandbox"
	"chela/internal/tools/files"
)

// This file holds the rules for the files that leave the machine, whether to a chat or to a browser.

const (
	// A text file up to this size is sent with its secrets masked. Any other file that holds a secret is refused.
	maxMaskedBytes = 20 << 20
	// longestSecret is more than the length of any secret.
	longestSecret = 16 << 10
)

var errHoldsSecret = errors.New("it holds a secret, which cannot be masked in a file of its kind or size")

// fileScope is the files that an agent may hand out: those of its workspace and its temporary folders that its tools
// may read.
type fileScope struct {
	reader    files.Reader
	workspace string
	state     string
	// The temporary folders are the conversation's own and the system's. Either may be empty.
	privateTemp, systemTemp string
}

func newFileScope(cfg *config.Config, agent config.Agent, from tool.Place) fileScope {
	place := tool.Place{
		Owner: true, SessionKey: from.SessionKey, Workspace: from.Workspace, Conversation: from.Conversation, Home: cfg.Paths.Home, Env: cfg.Env.List(),
	}
	box := sandbox.For(cfg, agent, place)
	place.Home = box.Place(place).Home
	return fileScope{
		reader: files.NewReader(place, agent.Tools.FS, box), workspace: from.Workspace, state: cfg.Paths.State,
		privateTemp: box.PrivateTemp(), systemTemp: cmp.Or(cfg.Env["TMPDIR"], os.TempDir()),
	}
}

// resolve returns the real path of something that exists in the scope.
func (s fileScope) resolve(path string) (string, error) {
	path, err := s.reader.Resolve(path)
	if err != nil {
		return "", errors.New("the agent may not read it")
	}
	if _, err := os.Stat(path); err != nil {
		return "", errors.New("it does not exist")
	}
	within := func(dir string) bool { return fspath.WithinResolved(dir, path) }
	switch inState := fspath.WithinFold(fspath.Resolved(s.state), path); {
	case within(s.privateTemp):
	case inState && fspath.WithinResolved(s.workspace, fspath.Resolved(s.state)): // With the sandbox off, nothing else hides it.
		return "", errors.New("it is in chela's state folder")
	case !within(s.workspace) && (inState || !within(s.systemTemp)):
		return "", errors.New("it is outside the workspace")
	}
	return path, nil
}

// open opens a regular file in the scope.
func (s fileScope) open(path string) (*os.File, error) {
	path, err := s.resolve(path)
	if err != nil {
		return nil, err
	}
	file, err := s.reader.Open(path)
	if err != nil {
		return nil, errors.New("it is not a file that can be read")
	}
	return file, nil
}

// maskText returns a file's content with its secrets masked, or an error if it holds one and is not text.
func maskText(secrets *secret.Set, data []byte) ([]byte, error) {
	switch text := string(data); {
	case len(secrets.Find(text)) == 0:
		return data, nil
	case utf8.ValidString(text) && !strings.ContainsRune(text, 0):
		return []byte(secrets.Mask(text)), nil
	}
	return nil, errHoldsSecret
}

// screened is a file whose reads fail if they touch a secret, even one that they would return only a part of.
type screened struct {
	file    io.ReaderAt
	secrets *secret.Set
}

func (s screened) ReadAt(p []byte, at int64) (int, error) {
	before := min(at, longestSecret)
	wider := make([]byte, int(before)+len(p)+longestSecret)
	n, err := s.file.ReadAt(wider, at-before)
	if err != nil && !errors.Is(err, io.EOF) {
		return 0, err
	}
	if len(s.secrets.Find(string(wider[:n]))) > 0 {
		return 0, errHoldsSecret
	}
	if n = copy(p, wider[min(int(before), n):n]); n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

// scan reads the first size bytes, and fails if they hold a secret.
func (s screened) scan(size int64) error {
	const chunk = 1 << 20
	buffer := make([]byte, min(chunk, size))
	for at := int64(0); at < size; at += chunk {
		if _, err := s.ReadAt(buffer, at); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
	}
	return nil
}
