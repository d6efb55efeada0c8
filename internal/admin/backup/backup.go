// Package backup saves a state folder as one archive, restores such an archive, and salvages a damaged database.
package backup

import (
	"archive/zip"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"chela/internal/base/atomicfile"
	"chela/internal/base/fspath"
	"chela/internal/config"
	"chela/internal/host/egress"
	"chela/internal/host/sandbox"
	"chela/internal/host/undo"
	"chela/internal/model/embedding"
	"chela/internal/store"
)

const (
	format       = 1
	manifestName = "manifest.json"
	statePrefix  = "state/"

	namePrefix    = "chela-backup-"
	scratchPrefix = ".chela-scratch-"
	asideFolder   = "set-aside"
	// configFolder holds a config that lives outside the state folder, since a restore writes only inside that
	// folder.
	configFolder = "saved-config"
)

// Manifest describes an archive.
type Manifest struct {
	Format    int       `json:"format"`
	CreatedAt time.Time `json:"createdAt"`
	store.Contents
	Files         int       `json:"files"` // folders and links count too
	TopLevelNames []string  `json:"holds"` // the names at the top of the state folder
	LeftOut       []Omitted `json:"leftOut"`
	// Config is the config's path in the state folder, if the original lives outside that folder.
	Config string `json:"config,omitempty"`
}

// Omitted is a file or folder that was left out of an archive.
type Omitted struct {
	Path string `json:"path"`
	Why  string `json:"why"`
}

// Source is what to back up.
type Source struct {
	config.Paths
	ConfigFiles []string // every file that loading the config read
	Workspaces  []string
}

// DefaultName names an archive by its time.
func DefaultName(now time.Time) string { return namePrefix + timestamp(now) + ".zip" }

func timestamp(t time.Time) string { return t.Format("2006-01-02-150405") }

// Created is what Create did.
type Created struct {
	Manifest
	// Warning is set if the archive is complete, but its path could not be recorded so that the sandbox hides it.
	Warning string `json:"warning,omitempty"`
}

// Create writes an archive at path, which must not exist yet. chela may keep running meanwhile. The archive gets its
// name only once it is complete and on disk.
func Create(ctx context.Context, from Source, path string) (Created, error) {
	if fspath.Exists(path) {
		return Created{}, fmt.Errorf("%s exists already; choose another name", path)
	}
	if _, err := os.Stat(from.State); err != nil {
		return Created{}, fmt.Errorf("there is nothing to back up: %w", err)
	}
	lock, err := store.LockShared(from.State)
	if err != nil {
		return Created{}, err
	}
	defer lock.Close()
	scratch, remove, err := newScratch(from.State, filepath.Dir(path))
	if err != nil {
		return Created{}, fmt.Errorf("cannot write in %s: %w", filepath.Dir(path), err)
	}
	defer remove()
	file, err := os.OpenFile(filepath.Join(scratch, "archive.partial"), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return Created{}, err
	}
	out := contextWriter{ctx, file}
	p := archiver{zip: zip.NewWriter(out), added: map[string]bool{}, Manifest: Manifest{Format: format, CreatedAt: time.Now(), LeftOut: []Omitted{}}}
	err = p.pack(ctx, from, scratch)
	info, statErr := file.Stat()
	if err := cmp.Or(ctx.Err(), err, statErr, file.Sync(), file.Close()); err != nil {
		return Created{}, fmt.Errorf("no backup was made: %w", err)
	}
	created := Created{Manifest: p.Manifest}
	// This can fail on a full disk, which is when a backup to another disk is needed most, so it is only a warning.
	if err := sandbox.RecordBackup(from.State, path, info.Size()); err != nil {
		created.Warning = fmt.Sprintf("its place could not be recorded (%v), so the agent's commands may be able to read it", err)
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return Created{}, fmt.Errorf("no backup was made: %w", err)
	}
	atomicfile.SyncDir(filepath.Dir(path))
	return created, nil
}

// contextWriter fails once its context has ended, so that a long copy can be interrupted.
type contextWriter struct {
	ctx context.Context
	to  io.Writer
}

func (w contextWriter) Write(p []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	return w.to.Write(p)
}

type archiver struct {
	Manifest
	zip   *zip.Writer
	added map[string]bool
}

func (p *archiver) pack(ctx context.Context, from Source, scratch string) (err error) {
	if p.Contents, err = store.Backup(ctx, from.State, scratch); errors.Is(err, store.ErrDiskFull) {
		// The copy is written beside the archive, which may be on another disk than the database.
		return fmt.Errorf("the database could not be copied to %s, whose disk is full or cannot be written", filepath.Dir(scratch))
	} else if err != nil {
		return err
	}
	// The database comes first, since that is how sandbox.IsBackup knows an archive.
	if err := p.add(store.FileName, filepath.Join(scratch, store.FileName), os.Stat); err != nil || !p.added[store.FileName] {
		return errors.Join(errors.New("the copy of the database could not be packed"), err)
	}
	if err := p.addConfig(from); err != nil {
		return err
	}
	if err := p.addState(ctx, from.State); err != nil {
		return err
	}
	for _, workspace := range from.Workspaces {
		if _, inside := relative(fspath.Resolved(from.State), fspath.Resolved(workspace)); !inside {
			p.omit(workspace, "a workspace outside the state folder")
		}
	}
	slices.Sort(p.TopLevelNames)
	w, err := p.zip.Create(manifestName)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(w).Encode(p.Manifest), p.zip.Close())
}

// addConfig packs the contents of the config's files, even of those that are links.
func (p *archiver) addConfig(from Source) error {
	for _, path := range append([]string{from.Config, filepath.Join(from.State, ".env")}, from.ConfigFiles...) {
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		name, ok := relative(from.State, path)
		if !ok {
			if name, ok = relative(filepath.Dir(from.Config), path); !ok {
				p.omit(path, "a file outside the config's folder that the config refers to")
				continue
			}
			if name = configFolder + "/" + name; path == from.Config {
				p.Config = name
			}
		}
		if err := p.add(name, path, os.Stat); err != nil {
			return err
		}
	}
	return nil
}

func (p *archiver) addState(ctx context.Context, state string) error {
	state = fspath.Resolved(state)
	return filepath.WalkDir(state, func(path string, entry fs.DirEntry, err error) error {
		name, _ := relative(state, path)
		switch why := reasonToSkip(name, path); {
		case ctx.Err() != nil:
			return ctx.Err()
		case name == ".":
			return err
		case err != nil:
			p.omitUnreadable(path, err)
			return nil
		case why != "":
			p.omit(path, why)
		case !store.IsStoreFile(name) && !isTransient(name) && !isSignInRecord(name) && !strings.HasPrefix(entry.Name(), scratchPrefix):
			return p.add(name, path, os.Lstat)
		}
		if entry.IsDir() {
			return filepath.SkipDir
		}
		return nil
	})
}

func reasonToSkip(name, path string) string {
	switch {
	case name == asideFolder:
		return "what earlier restores and salvages set aside"
	case name == undo.Folder:
		return "the copies of files that undo keeps"
	case name == "cache":
		return "what chela makes again when it needs it"
	case name == "logs":
		return "logs"
	case name == "browser":
		return "the browser's profile, with its logins"
	case name == config.ChannelsFolder:
		return "the keys of chat accounts' devices, which stop working if an older copy is put back"
	case name == embedding.Folder:
		return "the embedding model, which `chela memory setup` installs again"
	case name == "output":
		return "the overflow of long tool results"
	case name == sandbox.HomesFolder:
		return "the programs and caches that were installed in the sandbox"
	case sandbox.IsBackup(path):
		return "an earlier backup"
	default:
		return ""
	}
}

// isTransient reports whether a file matters only to this machine or to the running processes. Such a file is neither
// saved nor moved, since a lock file that has moved locks nobody out.
func isTransient(name string) bool {
	name = strings.ToLower(name)
	return !strings.Contains(name, "/") &&
		(strings.HasSuffix(name, ".lock") || name == "gateway.json" || name == "browser" || name == config.ChannelsFolder ||
			name == embedding.Folder || name == egress.CertFolder || name == store.StagingFolder || name == sandbox.BackupRecords || name == sandbox.WatchesFolder)
}

// add packs one file, folder or link. If it cannot be opened, it is listed as left out.
func (p *archiver) add(name, path string, stat func(string) (fs.FileInfo, error)) error {
	if p.added[name] {
		return nil
	}
	info, content, err := openEntry(path, stat)
	if err != nil {
		p.omitUnreadable(path, err)
		return nil
	}
	defer content.Close()
	header := &zip.FileHeader{Name: statePrefix + name, Method: zip.Deflate, Modified: info.ModTime()}
	if header.SetMode(info.Mode()); info.IsDir() {
		header.Name += "/"
	}
	w, err := p.zip.CreateHeader(header)
	if err == nil {
		_, err = io.Copy(w, content)
	}
	p.added[name] = true
	p.Files++
	if top, _, _ := strings.Cut(name, "/"); !slices.Contains(p.TopLevelNames, top) {
		p.TopLevelNames = append(p.TopLevelNames, top)
	}
	return err
}

func openEntry(path string, stat func(string) (fs.FileInfo, error)) (fs.FileInfo, io.ReadCloser, error) {
	info, err := stat(path)
	switch {
	case err != nil:
		return nil, nil, err
	case info.IsDir():
		return info, io.NopCloser(strings.NewReader("")), nil
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := os.Readlink(path)
		return info, io.NopCloser(strings.NewReader(target)), err
	case !info.Mode().IsRegular():
		return nil, nil, errors.New("it is a socket, a pipe or a device")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	if info, err = file.Stat(); err != nil { // it may have been replaced meanwhile
		return nil, nil, errors.Join(err, file.Close())
	}
	return info, struct {
		io.Reader
		io.Closer
	}{io.LimitReader(file, info.Size()), file}, nil // a log may grow faster than it is packed
}

func (p *archiver) omit(path, why string) {
	if omitted := (Omitted{Path: path, Why: why}); !slices.Contains(p.LeftOut[max(len(p.LeftOut)-100, 0):], omitted) {
		p.LeftOut = append(p.LeftOut, omitted)
	}
}

func (p *archiver) omitUnreadable(path string, err error) {
	if !errors.Is(err, fs.ErrNotExist) { // deleted while we worked
		p.omit(path, "cannot be read: "+fspath.Cause(err).Error())
	}
}

// relative returns path as an archive names it, if it is in folder.
func relative(folder, path string) (string, bool) {
	name, ok := fspath.RelWithin(folder, path)
	return filepath.ToSlash(name), ok
}
