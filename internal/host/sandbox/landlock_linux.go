package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"chela/internal/base/fspath"
	"chela/internal/host/jail/restrict"
)

// landlockProblem returns why Landlock of some version cannot confine commands, or nil if it can.
func landlockProblem(abi int) error {
	if abi < restrict.ABITruncate {
		return errors.New("the kernel has no Landlock, or one from before Linux 6.2")
	}
	return restrict.OnDisposableThread(func() error { return restrict.FilterCalls(restrict.PairsOnly) })
}

// landlock confines a thread, starts the program from it, and discards the thread. With no namespace to lead traffic
// to the proxy, it closes the network.
//
// Landlock can only grant access, and a grant covers everything below its path. To hide something inside a
// writable folder, the folder's other entries are granted one by one.
func (b *Box) landlock(zs zones, p Program) Launch {
	zs, caveat := zs.withoutMounts(), ""
	if nested := zs.nestedRestrictions(); len(nested) > 0 {
		caveat = fmt.Sprintf("They cannot add or remove entries directly in the folders above %s; their other subfolders work.", nested[0].path)
	}
	launch := newLaunch("landlock", p.withEnv())
	launch.Caveat, launch.Offline = caveat, true
	launch.Start = func(cmd *exec.Cmd) error {
		return restrict.OnDisposableThread(func() error {
			if err := confine(zs, cmd); err != nil {
				return fmt.Errorf("the sandbox could not be set up, so nothing was run: %w", err)
			}
			return cmd.Start()
		})
	}
	return launch
}

// confine restricts the calling thread permanently, so that it can start cmd.
func confine(zs zones, cmd *exec.Cmd) error {
	zs = slices.Clone(zs)
	zs.set("/dev", none) // otherwise root could read raw disks, and any user their own terminals
	const handled = restrict.ReadRights | restrict.WriteRights | restrict.DeviceRights | restrict.SocketRights
	err := restrict.Landlock(handled, true, func(r restrict.Ruleset) {
		allowTree(r, zs, "/")
		for _, device := range []string{"null", "zero", "full", "random", "urandom", "tty"} {
			r.Allow("/dev/"+device, restrict.FileRights)
		}
		if out, ok := cmd.Stdout.(*os.File); ok {
			r.AllowTerminal(int(out.Fd()))
		}
	})
	if err != nil {
		return err
	}
	// Landlock tells a command's own sockets from the user's only by their folder, and only on recent kernels.
	sockets := restrict.Local
	table, err := os.ReadFile("/proc/net/unix")
	if err != nil || restrict.LandlockABI() < restrict.ABISockets || slices.ContainsFunc(boundSockets(string(table)), func(path string) bool {
		return zs.access(fspath.Resolved(path)) == Write
	}) {
		sockets = restrict.PairsOnly
	}
	return errors.Join(restrict.FilterCalls(sockets), restrict.DropCapabilities(), restrict.WithholdInheritedFiles())
}

// allowTree grants path the access that everything below it shares, and recurses into the entries that need more.
func allowTree(r restrict.Ruleset, zs zones, path string) {
	own := zs.access(path)
	least := own
	var next []string // the entries that lead to deeper zones
	for _, z := range zs {
		if z.path != path && fspath.WithinFold(path, z.path) {
			step := z.path
			for filepath.Dir(step) != path {
				step = filepath.Dir(step)
			}
			least, next = min(least, z.access), append(next, step)
		}
	}
	switch least {
	case Write:
		r.Allow(path, restrict.ReadRights|restrict.WriteRights|restrict.SocketRights)
		return
	case Read:
		r.Allow(path, restrict.ReadRights)
	case none:
	}
	if least < own {
		entries, _ := os.ReadDir(path) // what cannot be listed is not granted
		for _, entry := range entries {
			next = append(next, filepath.Join(path, entry.Name()))
		}
	}
	slices.Sort(next)
	for _, entry := range slices.Compact(next) {
		allowTree(r, zs, entry)
	}
}

// RunConfined runs change, which has already passed Check, on a thread that the kernel limits to the writable
// folders. A command that replaces a folder with a link at that moment therefore cannot redirect the write.
func (b *Box) RunConfined(change func() error) error {
	if b == nil || restrict.LandlockABI() < restrict.ABITruncate {
		return change()
	}
	b.makeFolders()
	return restrict.OnDisposableThread(func() error {
		err := restrict.Landlock(restrict.WriteRights, false, func(r restrict.Ruleset) {
			for _, z := range b.zones() {
				if z.access == Write {
					r.Allow(z.path, restrict.WriteRights)
				}
			}
		})
		if err != nil {
			return err
		}
		return change()
	})
}
