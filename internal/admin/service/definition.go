package service

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"chela/internal/app/builtin"
	"chela/internal/base/fspath"
	"chela/internal/base/texts"
	"chela/internal/config"
	"chela/internal/model/catalog"
)

// stopMargin is how many seconds a gateway gets after its drain to disconnect its clients and close the store.
const stopMargin = 20

// definition holds what is written to a service file.
type definition struct {
	program     string
	env         config.Env
	stopSeconds int
}

func (s *Service) newDefinition(program string, cfg *config.Config) (definition, error) {
	j := definition{program: program, env: s.environment(), stopSeconds: min(cfg.Gateway.DrainSeconds, 1<<30) + stopMargin}
	for _, text := range append(j.env.List(), program) {
		if !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
			return definition{}, fmt.Errorf("a service file cannot hold %q, which has a control character or is not UTF-8; rename it", text)
		}
	}
	return j, nil
}

// environment returns the service's variables. Other users may read a service file, so it is a fixed list of
// variables that hold no secret.
func (s *Service) environment() config.Env {
	env := config.Env{"HOME": s.paths.Home, "CHELA_STATE_DIR": s.paths.State, "CHELA_CONFIG_PATH": s.paths.Config}
	for _, name := range []string{"LANG", "LC_ALL", "TZ", "SSL_CERT_FILE", "SSL_CERT_DIR"} {
		if value := s.env[name]; value != "" {
			env[name] = value
		}
	}
	// The agent's commands should find the programs that the user's shell finds.
	var dirs []string
	for _, dir := range append(filepath.SplitList(s.env["PATH"]), "/usr/local/bin", "/usr/bin", "/bin") {
		if filepath.IsAbs(dir) && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	env["PATH"] = strings.Join(dirs, ":")
	return env
}

// MissingEnv returns the variables that chela uses and that the service would lack, because only
// this process's environment has them. They belong in the state folder's .env. cfg is the config
// as this process loaded it.
func (s *Service) MissingEnv(cfg *config.Config) config.Env {
	has := s.environment()
	if theirs, err := config.LoadWithoutPrograms(has, builtin.Registry()); err == nil {
		has = theirs.Env
	}
	var written strings.Builder
	for _, path := range cfg.Files {
		data, _ := os.ReadFile(path) // some of these files do not exist
		if path != filepath.Join(cfg.Paths.State, ".env") {
			written.WriteString(texts.DecodeLossy(data))
			continue
		}
		saved, _ := config.ReadDotenv(data) // .env counts even if the config does not load without the shell's variables
		maps.DeleteFunc(saved.Vars, func(_, value string) bool { return value == "" })
		maps.Copy(has, saved.Vars)
	}
	settings := []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "BRAVE_API_KEY", "SEARXNG_BASE_URL", "OLLAMA_CONTEXT_LENGTH"}
	fromManager := []string{"USER", "LOGNAME", "SHELL", "XDG_RUNTIME_DIR"}
	missing := config.Env{}
	for name, value := range s.env {
		if value == "" || has[name] != "" || slices.Contains(fromManager, name) {
			continue
		}
		named := strings.Contains(written.String(), "${"+name+"}") || strings.Contains(written.String(), "${"+name+":-")
		if slices.Contains(settings, strings.ToUpper(name)) || named ||
			slices.Contains(cfg.Secrets, strings.TrimSpace(value)) || catalog.UsesVariable(name, value) {
			missing[name] = value
		}
	}
	return missing
}

// Program returns the path by which a service should start the binary at executable. A link to it
// on the PATH is preferred, since package managers keep that through an upgrade.
func Program(env config.Env, executable string) (string, error) {
	dir := filepath.Dir(executable)
	const cacheEntry = 64 + len("-d")
	if name := filepath.Base(dir); len(name) == cacheEntry && strings.HasSuffix(name, "-d") || strings.Contains(filepath.ToSlash(dir), "/go-build") && name == "exe" {
		return "", errors.New("this chela is a temporary build of `go run`, which a service could not find later; run `go install ./cmd/chela`, and then `chela gateway install`")
	}
	self, err := os.Stat(executable)
	if err != nil {
		return "", err
	}
	onPath := fspath.FindProgram(filepath.SplitList(env["PATH"]), filepath.Base(executable))
	if other, err := os.Stat(onPath); err == nil && os.SameFile(self, other) {
		return onPath, nil
	}
	return executable, nil
}

// run runs one of the service manager's programs and returns its output. Its error quotes what the program printed to
// standard error.
func run(ctx context.Context, env config.Env, name string, args ...string) (string, error) {
	path := fspath.FindProgram(filepath.SplitList(env["PATH"]), name)
	if path == "" {
		return "", fmt.Errorf("%s is not on the PATH", name)
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env, cmd.Stderr = env.List(), &stderr
	out, err := cmd.Output()
	if err != nil {
		if said := strings.TrimSpace(stderr.String()); said != "" {
			return "", fmt.Errorf("`%s %s` said: %s", name, strings.Join(args, " "), said)
		}
		return "", fmt.Errorf("`%s %s` failed: %w", name, strings.Join(args, " "), err)
	}
	return string(out), nil
}

// properties parses lines of name=value. If a name is repeated, its first value is used.
func properties(text string) map[string]string {
	values := map[string]string{}
	for line := range strings.Lines(text) {
		name, value, ok := strings.Cut(line, "=")
		if name = strings.TrimSpace(name); ok && values[name] == "" {
			values[name] = strings.TrimSpace(value)
		}
	}
	return values
}
