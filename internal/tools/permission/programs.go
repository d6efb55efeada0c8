package permission

import (
	"fmt"
	"slices"
	"strings"
)

// This file holds the allowlist's knowledge of particular programs.

func inList(list, name string) bool { return slices.Contains(strings.Fields(list), name) }

func isBuiltin(name string) bool {
	return inList(`. : [ alias bg bind break builtin caller cd command compgen complete compopt continue declare dirs disown echo enable eval
		exec exit export false fc fg getopts hash help history jobs kill let local logout mapfile popd printf pushd pwd read readarray
		readonly return set shift shopt source suspend test times trap true type typeset ulimit umask unalias unset wait`, name)
}

func allLiteral(args []word) bool {
	return !slices.ContainsFunc(args, func(w word) bool { return !w.literal })
}

// builtin checks a command that is built into the shell. Most builtins can set PATH or evaluate text, so few pass.
func (j *checker) builtin(name string, args []word) error {
	harmless := inList("echo true false pwd", name)
	switch name {
	case "cd":
		j.changedDir = true
		return nil
	case "printf": // -v and %n assign
		harmless = len(args) > 0 && args[0].literal && !strings.HasPrefix(args[0].text, "-") &&
			!slices.ContainsFunc(strings.Split(args[0].text, "%")[1:], func(verb string) bool {
				return strings.IndexAny(strings.TrimLeft(verb, "-0123456789."), "sdfxq") != 0
			})
	case "test", "[": // -v evaluates a subscript
		harmless = allLiteral(args) && !slices.ContainsFunc(args, func(w word) bool { return w.text == "-v" || w.text == "-R" })
	}
	if !harmless {
		return fmt.Errorf("the shell's %s cannot be checked beforehand", name)
	}
	return j.program(append([]word{{name, true}}, args...))
}

// options takes short options off the front of args. It fails on an option that is listed neither in flags nor in
// valued.
func options(args []word, flags, valued string) (rest []word, ok bool) {
	for len(args) > 0 && args[0].literal && len(args[0].text) > 1 && args[0].text[0] == '-' {
		letters := strings.TrimLeft(args[0].text[1:], flags)
		args = args[1:]
		switch {
		case letters == "":
		case !strings.Contains(valued, letters[:1]):
			return nil, false
		case len(letters) > 1: // the value is attached
		case len(args) == 0 || !args[0].literal:
			return nil, false
		default:
			args = args[1:]
		}
	}
	return args, true
}

// wrapped checks what a program that runs other programs would run.
func (j *checker) wrapped(name string, args []word) error {
	ok := true
	switch name {
	case "env":
		for ; len(args) > 0 && args[0].literal && strings.Contains(args[0].text, "="); args = args[1:] {
			variable, value, _ := strings.Cut(args[0].text, "=")
			ok = ok && harmlessVariable(variable, value)
		}
	case "nohup", "time":
	case "nice":
		args, ok = options(args, "", "n")
	case "stdbuf":
		args, ok = options(args, "", "ioe")
	case "timeout":
		if args, ok = options(args, "v", "ks"); ok && len(args) > 0 {
			args, ok = args[1:], args[0].literal
		}
	case "xargs": // its input becomes further arguments
		if args, ok = options(args, "0rt", "nPLd"); len(args) == 0 {
			args = []word{{"echo", true}}
		}
		args = append(slices.Clip(args), word{})
	case "sh", "bash", "dash":
		if len(args) >= 2 && allLiteral(args[:2]) && args[0].text == "-c" && strings.IndexAny(args[1].text, "-+") != 0 {
			return j.script(args[1].text)
		}
		ok = false
	case "find":
		if allLiteral(args) && !slices.ContainsFunc(args, func(w word) bool { return inList("-exec -execdir -ok -okdir", w.text) }) {
			return nil
		}
		ok = false
	default:
		if !inList(`sudo su doas pkexec runuser setpriv sg chroot nsenter unshare setsid flock ionice chrt taskset prlimit watch parallel script
			strace ltrace busybox toybox ash zsh ksh mksh csh tcsh fish rbash pwsh systemd-run`, name) {
			return nil
		}
		ok = false
	}
	if !ok || len(args) > 0 && strings.HasPrefix(args[0].text, "-") {
		return fmt.Errorf("what %s would run cannot be checked beforehand", name)
	}
	return j.program(args)
}

// onlyFilters reports whether a safe bin is used so that it opens no file. A program that is not known here must have
// no arguments at all.
func onlyFilters(name string, args []word) bool {
	use := map[string]struct {
		flags, valued string
		operands      int
	}{
		"cut": {"sz", "bcdf", 0}, "uniq": {"cdiuz", "fsw", 0}, "head": {"qz0123456789", "nc", 0}, "tail": {"qz0123456789", "nc", 0},
		"tr": {"cdst", "", 2}, "wc": {"clmwL", "", 0}, "sort": {"bfhnruVz", "kt", 0}, "grep": {"EFcinoqvwx", "ABCm", 1},
	}[name]
	rest, ok := options(args, use.flags, use.valued)
	return ok && allLiteral(rest) && len(rest) <= use.operands
}
