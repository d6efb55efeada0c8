package sandbox

import (
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"chela/internal/base/fspath"
)

// A backup holds the keys and every conversation, so it must be hidden from tools. File tools recognise a backup
// by its first bytes, wherever it is. Commands are confined by path, so the backups are located before each
// command in three ways: from their records, by searching for those that have moved, and by a quick scan of nearby
// folders for copies and unrecorded backups.
const (
	nearbyEntries = 500     // entries scanned below each starting folder, in every run that has a command
	searchEntries = 300_000 // entries scanned below each starting folder, once, when a backup has moved
	searchTime    = 2 * time.Second
	// missingRecordTTL is how long the record of a missing backup is kept, since it may be on a removable disk.
	missingRecordTTL = 180 * 24 * time.Hour
)

const whyBackup = "a backup of chela, which holds keys"

// IsBackup reports whether the file at path is a backup of chela: a zip file whose first entry is the database.
func IsBackup(path string) bool {
	const signature, nameOffset, firstName = "PK\x03\x04", 30, "state/chela.db"
	var start [nameOffset + len(firstName)]byte
	// Reading a pipe or a file in /proc, which has no size, could wait for ever.
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() < int64(len(start)) {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	_, err = io.ReadFull(file, start[:])
	return err == nil && string(start[:len(signature)]) == signature && string(start[nameOffset:]) == firstName
}

// hideCopiesOfState hides the folders where `chela restore`, `chela salvage` and `chela doctor --fix` keep old
// state. They stay hidden even if they are links, or if a skill or a setting made something inside them readable.
func (zs *zones) hideCopiesOfState(state string) {
	for _, name := range []string{"set-aside", "backups"} {
		dir, err := fspath.Real(filepath.Join(state, name))
		if err != nil || !isDir(dir) {
			continue
		}
		*zs = slices.DeleteFunc(*zs, func(z zone) bool { return z.access == Read && fspath.WithinFold(dir, z.path) })
		zs.put(zone{path: dir, why: "a copy of chela's state, which holds keys", final: true})
	}
}

// commandZones returns the zones for one command. It reads the backup records each time, since a
// backup may be made during a run.
func (b *Box) commandZones() zones {
	zs := slices.Clone(b.zones())
	archives := slices.DeleteFunc(slices.Concat(b.recordedBackups(), b.nearbyBackups()), func(path string) bool { return !IsBackup(path) })
	for _, path := range append(archives, PartialBackups(b.cfg.Paths.State)...) {
		zs.resolveAndPut(zone{path: path, why: whyBackup, final: true})
	}
	for _, z := range b.tempZones() {
		zs.put(z)
	}
	return zs.existing()
}

// recordedBackups returns the paths of the recorded backups. It searches for those that have moved,
// and updates their records.
func (b *Box) recordedBackups() (paths []string) {
	state, missing := b.cfg.Paths.State, []backupRecord{}
	for _, r := range readRecords(state, archivePrefix) {
		switch present := IsBackup(r.Path); {
		case present:
			paths = append(paths, r.Path)
			if !r.MissingSince.IsZero() {
				_ = RecordBackup(state, r.Path, r.Size) // it is hidden either way
			}
		case r.MissingSince.IsZero():
			missing = append(missing, r)
		case time.Since(r.MissingSince) > missingRecordTTL:
			_ = os.Remove(recordPath(state, archivePrefix, r.Path)) // if this fails, the next command tries again
		}
	}
	if len(missing) == 0 {
		return paths
	}
	for path, size := range b.searchBackups(missing, searchEntries) {
		paths = append(paths, path)
		if RecordBackup(state, path, size) != nil {
			missing = nil // so the next command searches again
		}
	}
	for _, r := range missing {
		r.MissingSince = time.Now()
		_ = r.write(state, archivePrefix) // if this fails, the next command searches again
	}
	return paths
}

func (b *Box) findNearbyBackups() []string {
	return slices.Collect(maps.Keys(b.searchBackups(readRecords(b.cfg.Paths.State, archivePrefix), nearbyEntries)))
}

// searchBackups returns the backups that it finds, with their sizes. It starts at the owner's folders that
// commands see and at those of the known backups, and opens the files that have the size of a known
// backup or a likely name.
func (b *Box) searchBackups(known []backupRecord, entries int) map[string]int64 {
	roots := slices.Concat(b.policy().folders, b.policy().viewed)
	sizes, found := map[int64]bool{}, map[string]int64{}
	for _, r := range known {
		sizes[r.Size], roots = true, append(roots, filepath.Dir(r.Path))
	}
	visit := func(path string, entry fs.DirEntry) {
		name := strings.ToLower(entry.Name())
		likely := strings.Contains(name, ".zip") || strings.Contains(name, "backup")
		if !likely && len(sizes) == 0 {
			return
		}
		if info, err := entry.Info(); err == nil && (likely || sizes[info.Size()]) && IsBackup(path) {
			found[path] = info.Size()
		}
	}
	seen := map[string]bool{}
	for _, root := range roots {
		if root, err := fspath.Real(root); err == nil && filepath.IsAbs(root) && !seen[root] {
			// macOS asks the user before Documents and the like are listed, so those wait until there is a backup to look for.
			if seen[root] = true; runtime.GOOS != "darwin" || len(known) > 0 || b.zones().access(root) == Write {
				b.walkFiles(root, entries, visit)
			}
		}
	}
	return found
}

// walkFiles visits the plain files that commands could reach under root, the shallowest first. It
// opens no further folder once it has seen the given number of entries.
func (b *Box) walkFiles(root string, entries int, visit func(path string, entry fs.DirEntry)) {
	zs, deadline := b.zones(), time.Now().Add(searchTime)
	for queue := []string{root}; len(queue) > 0 && entries > 0 && time.Now().Before(deadline); queue = queue[1:] {
		dir := queue[0]
		if zs.access(dir) == none {
			continue
		}
		listed, _ := os.ReadDir(dir) // commands cannot list it either
		entries -= len(listed)
		for _, entry := range listed {
			if path := filepath.Join(dir, entry.Name()); entry.IsDir() {
				queue = append(queue, path)
			} else if entry.Type().IsRegular() {
				visit(path, entry)
			}
		}
	}
}
