package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"chela/internal/base/fspath"
	"chela/internal/core/approval"
	"chela/internal/core/tool"
	"chela/internal/host/sandbox"
	"chela/internal/tools/toolkit"
)

// Place returns the run's place with the folders that the owner has granted.
func (r *Run) Place(ctx context.Context) tool.Place { return r.place(r.access(ctx), nil) }

// place applies the grants. In a marked session it also makes the instruction files read-only: those at fixed places,
// and nested.
func (r *Run) place(a access, nested []string) tool.Place {
	p := r.opts.Place
	p.Readable, p.Writable = a.targets(approval.Read), a.targets(approval.Write)
	if p.Untrusted = a.limited; a.limited && !a.anyInstructions {
		p.ReadOnly = slices.DeleteFunc(slices.Concat(r.instructionPaths(), nested), a.mayChange)
		// Inside a protected folder, such as that of the skills, a grant for one part has to open that part again.
		for _, granted := range a.targets(approval.Instructions) {
			if slices.ContainsFunc(p.ReadOnly, func(dir string) bool { return fspath.WithinFold(dir, granted) }) && !isNewFile(granted) &&
				r.box(a.unprotected(), nil).Check(granted, sandbox.Write) == nil {
				p.Writable = append(p.Writable, granted)
			}
		}
	}
	return p
}

// mayChange reports whether the owner has let a marked session change the instructions at path.
func (a access) mayChange(path string) bool {
	return slices.ContainsFunc(a.targets(approval.Instructions), func(granted string) bool { return fspath.WithinFold(granted, path) })
}

// Box returns the run's sandbox as it is now, or nil if that is off.
func (r *Run) Box(ctx context.Context) *sandbox.Box { return r.box(r.access(ctx), nil) }

// box keeps the sandboxes that it has made, since each works out its zones only once.
func (r *Run) box(a access, nested []string) *sandbox.Box {
	const kept = 8
	p := r.place(a, nested)
	key := fmt.Sprintf("%q %q %q %t", p.Readable, p.Writable, p.ReadOnly, p.Untrusted)
	r.mu.Lock()
	defer r.mu.Unlock()
	box, ok := r.boxes[key]
	if !ok {
		if r.boxes == nil || len(r.boxes) >= kept {
			r.boxes = map[string]*sandbox.Box{}
		}
		box = sandbox.For(r.opts.Config, *r.opts.Agent, p)
		r.boxes[key] = box
	}
	return box
}

// WithFiles calls use with the run's sandbox. If use fails because the sandbox blocks a path that can be granted, the
// owner is asked, and after a yes use is called again. So it must check its paths before it changes anything.
func (r *Run) WithFiles(ctx context.Context, call tool.Call, use func(*sandbox.Box) error) error {
	a, traits := r.access(ctx), toolkit.ScopeOf(ctx).Traits
	var changed []string
	if traits.Kind == tool.KindEdit {
		changed = r.resolve(r.box(a.unprotected(), nil), "", traits.PathsOf(call))
	}
	nested := slices.DeleteFunc(slices.Clone(changed), func(path string) bool { return !isInstructionName(filepath.Base(path)) })
	for {
		box := r.box(a, nested)
		if err := r.beforeChange(ctx, box, changed); err != nil {
			return err
		}
		err := watched(box, changed, use)
		blocked, ok := errors.AsType[*sandbox.BlockedError](err)
		if !ok || blocked.Ask == "" {
			return err
		}
		grant := r.grantForPath(a, box, blocked)
		if slices.Contains(a.grants, grant) {
			return err
		}
		request := approval.Request{Command: shownCall(call), Grants: []approval.Grant{grant}}
		if err := r.ask(ctx, call, a, blocked.Error()+".", request); err != nil {
			return err
		}
		a = a.with(grant)
	}
}

// watched calls use, and fails if the sandbox had to disarm what that wrote to the given paths.
func watched(box *sandbox.Box, paths []string, use func(*sandbox.Box) error) error {
	var watches []*sandbox.Watch
	for _, path := range paths {
		watches = append(watches, box.WatchFile(path))
	}
	err := use(box)
	for _, w := range watches {
		w.End()
		if disarmed := w.Report(); disarmed != "" {
			err = tool.DeniedError{Reason: errors.New(disarmed)}
		}
	}
	return err
}

// beforeChange does the bookkeeping for the notes and instructions among the paths that a file tool is about to change.
func (r *Run) beforeChange(ctx context.Context, box *sandbox.Box, paths []string) error {
	for _, path := range paths {
		switch {
		case box.Check(path, sandbox.Write) != nil:
		case r.instructionAt(path) != "":
			r.service.accept(path)
		default:
			if err := r.WritesNote(ctx, path); err != nil {
				return err
			}
		}
	}
	return nil
}

// resolve returns the real paths that a tool means by some paths. Relative ones start in dir, or else in the workspace.
func (r *Run) resolve(box *sandbox.Box, dir string, paths []string) (resolved []string) {
	place := box.Place(r.opts.Place)
	place.Workspace = cmp.Or(dir, place.Workspace)
	for _, path := range paths {
		if path, err := box.Resolve(toolkit.Absolute(place, path)); err == nil {
			resolved = append(resolved, path)
		}
	}
	return resolved
}

// grantForPath returns the grant that lifts a refusal of box.
func (r *Run) grantForPath(a access, box *sandbox.Box, blocked *sandbox.BlockedError) approval.Grant {
	if blocked.Want == sandbox.Read {
		return approval.Grant{Kind: approval.Read, Target: blocked.Ask}
	}
	if unmarked := r.box(a.unprotected(), nil); a.limited && box != unmarked && unmarked.Check(blocked.Path, sandbox.Write) == nil {
		return approval.Grant{Kind: approval.Instructions, Target: blocked.Ask}
	}
	return approval.Grant{Kind: approval.Write, Target: blocked.Ask}
}
