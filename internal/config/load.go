package config

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"reflect"
	"slices"

	"chela/internal/base/fspath"
	"chela/internal/base/secret"
)

// maxBytes limits any file that is read, and the config with all that it includes.
const maxBytes = 4 << 20

// Load reads the config that env points to. With no file it gives the defaults, and creates
// nothing. The error is an *Error.
func Load(env Env, registry Registry) (*Config, error) {
	return load(env, registry, nil).result()
}

// LoadWithoutPrograms is Load for background work, such as shell completion. It runs no secret provider's program,
// which might prompt for a password, so those secrets are placeholders.
func LoadWithoutPrograms(env Env, registry Registry) (*Config, error) {
	return loadWithoutPrograms(env, registry, nil).result()
}

func (l *loader) result() (*Config, error) {
	if err := l.err(); err != nil {
		return nil, err
	}
	return l.cfg, nil
}

// loader holds the state of one load.
type loader struct {
	cfg              *Config
	root             *node // nil unless every file was read and parsed
	errors, warnings problems
	secrets          secret.Set
	variableSecrets  []string // those of .env and env.vars

	drafts        map[string][]byte // files to read in place of those on disk
	includedBytes int               // the size of the config with its includes
	unknownKeys   int               // unknown keys so far
	skipPrograms  bool              // no secret provider's program is run
	schema        schema
	resolved      map[reference]resolution
	renames       []KeyRename
}

func newLoader(env Env, registry Registry, drafts map[string][]byte) *loader {
	l := &loader{cfg: &Config{Env: Env{}, ProcessEnv: env, Registry: registry}, drafts: drafts, resolved: map[reference]resolution{}}
	l.usePlatforms(registry.Platforms)
	maps.Copy(l.cfg.Env, env)
	return l
}

func load(env Env, registry Registry, drafts map[string][]byte) *loader {
	return newLoader(env, registry, drafts).load()
}

func loadWithoutPrograms(env Env, registry Registry, drafts map[string][]byte) *loader {
	l := newLoader(env, registry, drafts)
	l.skipPrograms = true
	return l.load()
}

func (l *loader) load() *loader {
	var err error
	if l.cfg.Paths, err = FindPaths(l.cfg.ProcessEnv); err != nil {
		l.errors.add(Problem{Message: err.Error()})
		return l
	}
	if l.root = (treeLoader{l}).loadTree(); l.root == nil {
		return l
	}
	l.loadDotenv()
	(&variableLoader{loader: l}).loadVariables(l.root)
	l.addDeclaredPlatforms()
	moveOldKeys(l.root)
	normalizeLimits(l.root)
	l.normalizeAllowBots(l.root.find("channels"))

	// Other sections refer to the secret providers, so those are decoded first.
	if sources := l.root.find("secrets"); sources != nil {
		l.root.children = slices.Insert(slices.Delete(l.root.children, sources.index, sources.index+1), 0, sources)
	}
	config := reflect.ValueOf(l.cfg).Elem()
	decoder{l}.setDefaults(config)
	decoder{l}.decode(l.root, config, field{})

	sectionLoader{l}.finish()
	l.cfg.root = l.root
	l.cfg.Warnings = l.warnings.report(&l.secrets)
	return l
}

// sectionLoader is the last step of a load. It makes the checks and fills in the values that tags cannot express.
type sectionLoader struct{ *loader }

func (l sectionLoader) finish() {
	l.finishMemory()
	l.finishMCP()
	l.finishLSP()
	l.finishTools()
	l.finishAgents()
	l.checkSkills()
	l.checkBindings()
	l.finishSession()
	l.finishGateway()
	l.finishSchedules()
	l.loadCatalogue()
	l.finishSecrets()
}

func (l *loader) err() error {
	if len(l.errors.list) == 0 {
		return nil
	}
	return &Error{Problems: l.errors.report(&l.secrets), Warnings: l.cfg.Warnings}
}

// read returns a file's bytes, and notes that the config depends on it.
func (l *loader) read(path string) ([]byte, error) {
	if !slices.Contains(l.cfg.Files, path) {
		l.cfg.Files = append(l.cfg.Files, path)
	}
	data, drafted := l.drafts[path]
	if !drafted {
		var err error
		if data, err = readAtMost(path, maxBytes+1); err != nil {
			return nil, fmt.Errorf("cannot be read: %w", fspath.Cause(err))
		}
	}
	if len(data) > maxBytes {
		return nil, errors.New("is larger than the limit of 4 MiB")
	}
	return data, nil
}

// readOptional returns the bytes of a file that need not exist. It reports any other failure, and then returns false.
func (l *loader) readOptional(path string) (data []byte, ok bool) {
	data, err := l.read(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		l.errors.add(Problem{File: path, Message: err.Error()})
		return nil, false
	}
	return data, true
}

func readAtMost(path string, limit int64) ([]byte, error) {
	// Opening a named pipe would wait for a writer.
	if info, err := os.Stat(path); err == nil && info.Mode()&(fs.ModeDir|fs.ModeNamedPipe) != 0 {
		return nil, errors.New("it is a folder or a pipe, not a file")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(file, limit))
	return data, errors.Join(err, file.Close())
}
