package permission

import (
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"chela/internal/base/fspath"
	"chela/internal/config"
)

// checkFixed returns nil if the text of a command decides what it does. Otherwise it says how the agent could make the
// same text do something else, as it can with `make` by writing a Makefile. Only a fixed command may leave the sandbox
// on an approval that was given earlier.
func (c Command) checkFixed() error {
	const maxBytes = 16 << 10
	switch {
	case c.Input:
		return errors.New("the agent can send it any input")
	case len(c.Script) > maxBytes || strings.ContainsAny(c.Script, "\r\x00`\\"):
		return errDynamic
	}
	for name, value := range c.Env {
		if !harmlessVariable(name, value) {
			return errors.New("it sets a variable")
		}
	}
	if slices.ContainsFunc(c.Programs.Path, func(dir string) bool { return !filepath.IsAbs(dir) || c.canAddTo(dir) }) {
		return errors.New("the agent can add programs to its PATH")
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(c.Script), "")
	if err != nil {
		return errDynamic
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		if err != nil {
			return false
		}
		switch node := node.(type) {
		case nil, *syntax.File, *syntax.Stmt, *syntax.BinaryCmd, *syntax.Subshell, *syntax.Block:
			return true
		case *syntax.CallExpr:
			err = c.checkFixedCall(node)
		case *syntax.Redirect:
			if target, ok := c.fixedWord(node.Word); !ok || node.Hdoc != nil {
				err = errDynamic
			} else if node.Op != syntax.DplOut && node.Op != syntax.DplIn || !digits(target) {
				err = c.checkPath(target)
			}
		default:
			err = errDynamic
		}
		return false
	})
	return err
}

func (c Command) canAddTo(dir string) bool { return c.Programs.Writable(filepath.Join(dir, "new")) }

// fixedWord returns the value of a word that has no part which the shell computes, except for a leading "~/".
func (c Command) fixedWord(w *syntax.Word) (string, bool) {
	parts, home := w.Parts, ""
	if first, ok := parts[0].(*syntax.Lit); ok && (strings.HasPrefix(first.Value, "~/") || first.Value == "~" && len(parts) == 1) {
		parts, home = append([]syntax.WordPart{&syntax.Lit{Value: first.Value[1:]}}, parts[1:]...), c.Programs.Home
	}
	value, err := (&checker{Allowlist: c.Programs}).parts(parts, false)
	return home + value.text, err == nil && value.literal
}

func (c Command) checkFixedCall(call *syntax.CallExpr) error {
	var words []string
	for _, arg := range call.Args {
		text, ok := c.fixedWord(arg)
		if !ok {
			return errDynamic
		}
		words = append(words, text)
	}
	if len(words) > 1 && words[0] == "sudo" {
		words = words[1:]
	}
	if len(call.Assigns) > 0 || len(words) == 0 || isBuiltin(words[0]) && !inList("echo true false pwd kill", words[0]) {
		return errDynamic
	}
	name, args := words[0], words[1:]
	if path := fspath.FindProgram(c.Programs.Path, name); strings.Contains(name, "/") {
		if err := c.checkPath(name); err != nil {
			return err
		}
	} else if path != "" && c.Programs.Writable(path) {
		return errors.New("the agent can change its program")
	}
	takesFiles := inList("cat chmod chown cp cut df du grep head ln ls mkdir mv rm rmdir sort stat tail tee touch uniq wc", name)
	inWritable := c.canAddTo(c.Dir)
	if inWritable && (!takesFiles && !ignoresItsFolder(name, args) || runtime.GOOS == "windows") {
		return errors.New("it runs in a folder whose files the agent can change")
	}
	for _, arg := range args {
		if !takesFiles && name != "echo" && strings.ContainsAny(arg, "$*?") {
			return errDynamic // another shell may expand it
		}
		// A path may be a part of an argument, as in --file=PATH or a script for another shell.
		parts := strings.FieldsFunc(arg, func(r rune) bool { return strings.ContainsRune(" \t\n=:,;|&<>()@'\"", r) })
		for _, part := range append(parts, arg) {
			if at := strings.IndexAny(part, "/~"); strings.HasPrefix(part, "-") && at > 0 {
				part = part[at:]
			} else if strings.HasPrefix(part, "-") && !slices.Contains(args, "--") || inWritable && !takesFiles && at < 0 {
				continue
			}
			if err := c.checkPath(config.ExpandHome(part, c.Programs.Home)); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkPath fails for a path that the agent could fill, or replace with a link.
func (c Command) checkPath(path string) error {
	if !filepath.IsAbs(path) {
		path = c.Dir + string(filepath.Separator) + path
	}
	if c.Programs.Writable(path) {
		return fmt.Errorf("the agent can change %s", filepath.Clean(path))
	}
	return nil
}

// ignoresItsFolder reports whether a program is known to take nothing from the folder that it runs in.
func ignoresItsFolder(name string, args []string) bool {
	if inList("docker podman", name) {
		return len(args) > 0 && inList("images info inspect logs ps restart start stats stop version", args[0])
	}
	return inList(`date dmesg echo expr false free hostname id journalctl kill killall loginctl lsblk lsusb notify-send pgrep ping pkill playerctl ps pwd
		reboot say service shutdown sleep ss systemctl tr true uname uptime who whoami`, name)
}
