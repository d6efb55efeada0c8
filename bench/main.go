//go:build linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
)

const openClawVersion = "2026.9.6"

// plan says what to measure. It is prepared with network access, and then run without it.
type plan struct {
	Growth   bool
	Size     int
	Chela    string   // the binary
	OpenClaw []string // its command line; empty to measure chela alone
	Dir      string   // for everything that the programs write
	JSON     string
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	if encoded := os.Getenv(planVariable); encoded != "" {
		err = runIsolated(ctx, encoded)
	} else {
		err = run(ctx, os.Args[1:])
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	cache, err := os.UserCacheDir()
	if err != nil {
		return err
	}
	var p plan
	flags := flag.NewFlagSet("go run ./bench [growth]", flag.ExitOnError)
	flags.StringVar(&p.Chela, "chela", "", "measure this `binary`, in place of one built from this checkout")
	flags.StringVar(&p.JSON, "json", "", "also write the figures, with every sample, to this `file`")
	flags.StringVar(&cache, "dir", filepath.Join(cache, "chela-bench"), "the `folder` to work in; its disk is the one measured")
	flags.IntVar(&p.Size, "size", 100_000, "for growth: how many sessions, entries and turns")
	alone := flags.Bool("alone", false, "measure chela without OpenClaw")
	openClaw := flags.String("openclaw", "", "the `folder` of an installed openclaw package; without it, "+openClawVersion+" is fetched with npm")
	node := flags.String("node", "node", "the Node.js `program` that runs OpenClaw, 24.16 or later")
	if p.Growth = len(args) > 0 && args[0] == "growth"; p.Growth {
		args = args[1:]
	}
	if err := flags.Parse(args); err != nil || flags.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q; -h lists the options", flags.Arg(0))
	}
	if p.Size < 2*smallSize {
		return fmt.Errorf("-size must be at least %d", 2*smallSize)
	}

	if cache, err = filepath.Abs(cache); err != nil {
		return err
	}
	if err := os.MkdirAll(cache, 0o700); err != nil {
		return err
	}
	if p.Dir, err = os.MkdirTemp(cache, "run-"); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(p.Dir) }() // it is in a cache folder
	if !p.Growth && !*alone {
		if p.OpenClaw, err = findOpenClaw(ctx, *node, *openClaw, cache); err != nil {
			return err
		}
	}
	if p.Chela, err = findChela(ctx, p.Chela, p.Dir); err != nil {
		return err
	}
	return runInNamespace(ctx, p)
}

// findChela builds chela as a release is built, unless a binary was given.
func findChela(ctx context.Context, given, dir string) (string, error) {
	if given != "" {
		return absoluteProgram(given)
	}
	progress("building chela")
	binary := filepath.Join(dir, "chela")
	build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-ldflags=-s -w", "-o", binary, "chela/cmd/chela")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	if err := build.Run(); err != nil {
		return "", fmt.Errorf("chela cannot be built; run this in its checkout, or give -chela: %w", err)
	}
	return binary, nil
}

// findOpenClaw returns the command line of OpenClaw, and installs it first if no folder was given.
func findOpenClaw(ctx context.Context, node, folder, cache string) ([]string, error) {
	node, err := absoluteProgram(node)
	if err != nil {
		return nil, fmt.Errorf("%w; OpenClaw needs Node.js, so give -node, or -alone", err)
	}
	if folder == "" {
		prefix := filepath.Join(cache, "openclaw-"+openClawVersion)
		if err := installOpenClaw(ctx, node, prefix); err != nil {
			return nil, fmt.Errorf("npm could not install OpenClaw; give -openclaw, or -alone: %w", err)
		}
		folder = filepath.Join(prefix, "node_modules", "openclaw")
	}
	script, err := filepath.Abs(filepath.Join(folder, "openclaw.mjs"))
	if err == nil {
		_, err = os.Stat(script)
	}
	if err != nil {
		return nil, fmt.Errorf("-openclaw must name the folder of the package, such as node_modules/openclaw: %w", err)
	}
	return []string{node, script}, nil
}

func installOpenClaw(ctx context.Context, node, prefix string) error {
	finished := filepath.Join(prefix, "installed")
	if _, err := os.Stat(finished); err == nil {
		return nil
	}
	progress("installing openclaw@%s in %s", openClawVersion, prefix)
	npm := exec.CommandContext(ctx, "npm", "install", "--prefix", prefix, "--no-audit", "--no-fund", "openclaw@"+openClawVersion)
	npm.Env, npm.Stdout, npm.Stderr = append(os.Environ(), pathWith(node)), os.Stderr, os.Stderr
	if err := npm.Run(); err != nil {
		return err
	}
	return os.WriteFile(finished, nil, 0o600)
}

func absoluteProgram(name string) (string, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return "", err
	}
	return filepath.Abs(path)
}

// pathWith is the PATH variable with a program's own folder first.
func pathWith(program string) string {
	return "PATH=" + filepath.Dir(program) + ":" + os.Getenv("PATH")
}

// report is the result of a plan. It prints as Markdown, and encodes as JSON.
type report interface{ print(io.Writer) }

func runPlan(ctx context.Context, p plan) error {
	model, err := startModel()
	if err != nil {
		return err
	}
	defer model.close()
	var result report
	if p.Growth {
		result, err = measureGrowth(ctx, p, model)
	} else {
		result, err = compare(ctx, p, model)
	}
	if err != nil {
		return err
	}
	result.print(os.Stdout)
	if p.JSON == "" {
		return nil
	}
	encoded, err := json.MarshalIndent(result, "", " ")
	return errors.Join(err, os.WriteFile(p.JSON, append(encoded, '\n'), 0o644))
}

func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

// tail is the end of what a program printed, for an error.
func tail(output []byte) string { return strings.TrimSpace(string(output[max(len(output)-1000, 0):])) }
